AM_CPPFLAGS = -I$(srcdir)/src $(CJSON_CFLAGS) $(CRYPTO_CFLAGS)
AM_CFLAGS = -std=c11 $(WARNINGS)
LDADD = $(CJSON_LIBS) $(CRYPTO_LIBS)

bin_PROGRAMS = hm-consume
hm_consume_SOURCES = \
	src/cli/guards.c src/cli/guards.h \
	src/cli/main.c \
	src/cli/options.c src/cli/options.h \
	src/cli/values.c src/cli/values.h \
	src/loop/admit.c src/loop/admit.h \
	src/loop/committing.c src/loop/committing.h \
	src/loop/consume.c src/loop/consume.h \
	src/loop/copying.c src/loop/copying.h \
	src/loop/dispatch.c src/loop/dispatch.h \
	src/loop/judge.c src/loop/judge.h \
	src/loop/policy.c src/loop/policy.h \
	src/loop/run.c src/loop/run.h \
	src/loop/settings.h \
	src/loop/settle.c src/loop/settle.h \
	src/loop/takeover.c src/loop/takeover.h \
	src/loop/window.c src/loop/window.h \
	src/report/advice.c src/report/advice.h \
	src/report/json.c src/report/json.h \
	src/report/progress.c src/report/progress.h \
	src/report/status.c src/report/status.h \
	src/report/survey.c src/report/survey.h \
	src/commit/collision.c src/commit/collision.h \
	src/commit/commit.c src/commit/commit.h \
	src/commit/departure.c src/commit/departure.h \
	src/commit/dest.c src/commit/dest.h \
	src/commit/emptying.c src/commit/emptying.h \
	src/commit/flush.c src/commit/flush.h \
	src/commit/letters.c src/commit/letters.h \
	src/commit/output.c src/commit/output.h \
	src/commit/recall.c src/commit/recall.h \
	src/commit/records.c src/commit/records.h \
	src/commit/recover.c src/commit/recover.h \
	src/commit/redo.c src/commit/redo.h \
	src/commit/requeue.c src/commit/requeue.h \
	src/commit/restore.c src/commit/restore.h \
	src/commit/rounds.c src/commit/rounds.h \
	src/commit/staging.c src/commit/staging.h \
	src/commit/tidy.c src/commit/tidy.h \
	src/commit/transfer.c src/commit/transfer.h \
	src/commit/trash.c src/commit/trash.h \
	src/spool/arrivals.c src/spool/arrivals.h \
	src/spool/byproducts.c src/spool/byproducts.h \
	src/spool/copier.c src/spool/copier.h \
	src/spool/doubt.c src/spool/doubt.h \
	src/spool/generation.c src/spool/generation.h \
	src/spool/handled.c src/spool/handled.h \
	src/spool/marks.c src/spool/marks.h \
	src/spool/queue.c src/spool/queue.h \
	src/spool/shelves.c src/spool/shelves.h \
	src/spool/spool.c src/spool/spool.h \
	src/spool/state.c src/spool/state.h \
	src/spool/workdir.c src/spool/workdir.h \
	src/handler/capture.c src/handler/capture.h \
	src/handler/child.c src/handler/child.h \
	src/handler/command.c src/handler/command.h \
	src/handler/delivery.c src/handler/delivery.h \
	src/handler/deploy.c src/handler/deploy.h \
	src/handler/handler.c src/handler/handler.h \
	src/handler/input.c src/handler/input.h \
	src/handler/open_watch.c src/handler/open_watch.h \
	src/handler/program.c src/handler/program.h \
	src/handler/session.c src/handler/session.h \
	src/handler/worker.c src/handler/worker.h \
	src/payload/copy.c src/payload/copy.h \
	src/payload/metadata.c src/payload/metadata.h \
	src/payload/name.c src/payload/name.h \
	src/payload/payload.c src/payload/payload.h \
	src/payload/prefetch.c src/payload/prefetch.h \
	src/payload/selection.c src/payload/selection.h \
	src/payload/verify.c src/payload/verify.h \
	src/fs/clone.c src/fs/clone.h \
	src/fs/create.c src/fs/create.h \
	src/fs/dir.c src/fs/dir.h \
	src/fs/events.c src/fs/events.h \
	src/fs/mounts.c src/fs/mounts.h \
	src/fs/record.c src/fs/record.h \
	src/fs/resolve.c src/fs/resolve.h \
	src/fs/tree.c src/fs/tree.h \
	src/fs/volume.c src/fs/volume.h \
	src/util/clock.c src/util/clock.h \
	src/util/fd.c src/util/fd.h \
	src/util/inherit.c src/util/inherit.h \
	src/util/memory.c src/util/memory.h \
	src/util/message.c src/util/message.h \
	src/util/outcome.c src/util/outcome.h \
	src/util/signals.c src/util/signals.h \
	src/util/text.c src/util/text.h \
	src/util/thread_pool.c src/util/thread_pool.h \
	src/util/units.c src/util/units.h \
	src/util/waitset.c src/util/waitset.h

# What is installed beside the program.

dist_man_MANS = man/hm-consume.1 man/hm-consume.7 man/hm-consume-recipes.7 man/hm-consume-worker.7
dist_doc_DATA = README man/NEWS

# The pages get the version from configure.ac when they are installed or packed.
STAMP = sed 's/^\.Os.*/.Os $(PACKAGE_STRING)/'

install-data-hook:
	for page in $(dist_man_MANS); do \
		$(STAMP) $(srcdir)/$$page >"$(DESTDIR)$(mandir)/man$${page##*.}/$${page##*/}" || exit; done

bashdir = $(datadir)/bash-completion/completions
dist_bash_DATA = contrib/completions/hm-consume
dist_zsh_DATA = contrib/completions/_hm-consume
fishdir = $(datadir)/fish/vendor_completions.d
dist_fish_DATA = contrib/completions/hm-consume.fish

examplesdir = $(docdir)/examples
dist_examples_DATA = \
	contrib/alerts.yml contrib/crontab contrib/handlers/Worker.cs contrib/handlers/Worker.java
dist_examples_SCRIPTS = \
	contrib/hm-feed contrib/hm-metrics \
	contrib/handlers/csv-append contrib/handlers/http-post \
	contrib/handlers/postgres contrib/handlers/redis-stream \
	contrib/handlers/preload.py contrib/handlers/worker.py contrib/handlers/worker.sh

# Written at install time, because these hold a path that `make install prefix=...` can change.
UNIT = hm-consume@.service
DROP_IN = recommended.conf

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(examplesdir)"
	sed 's|[@]bindir@|$(bindir)|' $(srcdir)/contrib/$(DROP_IN).in >"$(DESTDIR)$(examplesdir)/$(DROP_IN)"
	chmod 644 "$(DESTDIR)$(examplesdir)/$(DROP_IN)"
if INSTALL_UNIT
	$(MKDIR_P) "$(DESTDIR)$(systemduserunitdir)"
	sed 's|[@]bindir@|$(bindir)|' $(srcdir)/contrib/$(UNIT).in >"$(DESTDIR)$(systemduserunitdir)/$(UNIT)"
	chmod 644 "$(DESTDIR)$(systemduserunitdir)/$(UNIT)"
endif

uninstall-local:
	rm -f "$(DESTDIR)$(examplesdir)/$(DROP_IN)"
if INSTALL_UNIT
	rm -f "$(DESTDIR)$(systemduserunitdir)/$(UNIT)"
endif

# These two are ours alone. One that holds a file of the user's stays.
uninstall-hook:
	rmdir "$(DESTDIR)$(examplesdir)" "$(DESTDIR)$(docdir)" || :

EXTRA_DIST = \
	src/README contrib/bootstrap contrib/demo contrib/debian contrib/$(UNIT).in contrib/$(DROP_IN).in \
	contrib/bench/README contrib/bench/bench.py contrib/bench/poller.py \
	contrib/bench/catching_up.py contrib/bench/reader.py contrib/bench/rig.py contrib/bench/undoing.py \
	tests/run tests/project tests/recipes tests/slow tests/system

# By pattern, since a build in the source tree leaves objects among these.
dist-hook:
	cd $(srcdir) && tar cf - tests/*.bats tests/support/*.txt tests/support/*.bash tests/support/*.py \
		tests/support/*.c tests/support/bin tests/support/share-vm | (cd $(abs_builddir)/$(distdir) && tar xf -)
	for page in $(dist_man_MANS); do \
		rm -f $(distdir)/$$page && $(STAMP) $(srcdir)/$$page >$(distdir)/$$page || exit; done

deb: dist
	$(srcdir)/contrib/debian/build $(distdir).tar.gz

# Tests. TEST_AREAS names files of tests/, without .bats, to run only those.

check_PROGRAMS = tests/bin/policy-table
tests_bin_policy_table_SOURCES = tests/support/policy-table.c src/loop/policy.c src/util/outcome.c
check_DATA = tests/bin/inject.so
CLEANFILES = tests/bin/inject.so tests/bin/fuzz $(EXTRA_PROGRAMS)

# Without CFLAGS: the injector must not be instrumented by a sanitizer or for coverage.
tests/bin/inject.so: tests/support/inject.c config.h
	$(AM_V_CCLD)$(MKDIR_P) tests/bin && \
	$(CC) -I. $(AM_CFLAGS) -O2 -shared -fPIC -o $@ $(srcdir)/tests/support/inject.c -ldl

clean-local:
	rm -rf tests/bin/share-vm

check-local: $(check_PROGRAMS) $(check_DATA) $(bin_PROGRAMS)
	$(srcdir)/tests/run . $(TEST_AREAS)

# MUTATE holds further arguments; see tests/support/mutate.py.
mutate: $(check_PROGRAMS) $(check_DATA) $(bin_PROGRAMS)
	python3 -B $(srcdir)/tests/support/mutate.py . $(MUTATE)

# The benchmark. BENCH holds its arguments; see contrib/bench/README.

EXTRA_PROGRAMS = contrib/bench/limit
contrib_bench_limit_SOURCES = contrib/bench/limit.c
contrib_bench_limit_LDADD =

bench: $(bin_PROGRAMS) $(EXTRA_PROGRAMS)
	python3 -B $(srcdir)/contrib/bench/bench.py --build . $(BENCH)

.PHONY: bench deb mutate
