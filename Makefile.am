AM_CPPFLAGS = -I$(srcdir)/src $(CJSON_CFLAGS) $(CRYPTO_CFLAGS)
AM_CFLAGS = -std=c11 $(WARNINGS)
LDADD = $(CJSON_LIBS) $(CRYPTO_LIBS)

bin_PROGRAMS = hm-consume
hm_consume_SOURCES = \
	src/consume.c src/consume.h \
	src/dispatch.c src/dispatch.h \
	src/guards.c src/guards.h \
	src/main.c \
	src/options.c src/options.h \
	src/policy.c src/policy.h \
	src/run.c src/run.h \
	src/settle.c src/settle.h \
	src/takeover.c src/takeover.h \
	src/report/advice.c src/report/advice.h \
	src/report/preview.c src/report/preview.h \
	src/report/progress.c src/report/progress.h \
	src/report/status.c src/report/status.h \
	src/report/survey.c src/report/survey.h \
	src/spool/arrivals.c src/spool/arrivals.h \
	src/spool/commit.c src/spool/commit.h \
	src/spool/dest.c src/spool/dest.h \
	src/spool/events.c src/spool/events.h \
	src/spool/history.c src/spool/history.h \
	src/spool/queue.c src/spool/queue.h \
	src/spool/record.c src/spool/record.h \
	src/spool/spool.c src/spool/spool.h \
	src/spool/state.c src/spool/state.h \
	src/spool/transfer.c src/spool/transfer.h \
	src/spool/trash.c src/spool/trash.h \
	src/handler/answer.c src/handler/answer.h \
	src/handler/capture.c src/handler/capture.h \
	src/handler/child.c src/handler/child.h \
	src/handler/command.c src/handler/command.h \
	src/handler/delivery.c src/handler/delivery.h \
	src/handler/handler.c src/handler/handler.h \
	src/handler/program.c src/handler/program.h \
	src/handler/worker.c src/handler/worker.h \
	src/payload/intake.c src/payload/intake.h \
	src/payload/metadata.c src/payload/metadata.h \
	src/payload/name.c src/payload/name.h \
	src/payload/payload.c src/payload/payload.h \
	src/payload/verify.c src/payload/verify.h \
	src/util/clock.c src/util/clock.h \
	src/util/helper.c src/util/helper.h \
	src/util/inherit.c src/util/inherit.h \
	src/util/io.c src/util/io.h \
	src/util/memory.c src/util/memory.h \
	src/util/message.c src/util/message.h \
	src/util/outcome.c src/util/outcome.h \
	src/util/own.c src/util/own.h \
	src/util/place.c src/util/place.h \
	src/util/session.c src/util/session.h \
	src/util/signals.c src/util/signals.h \
	src/util/text.c src/util/text.h \
	src/util/tree.c src/util/tree.h \
	src/util/units.c src/util/units.h \
	src/util/waitset.c src/util/waitset.h
