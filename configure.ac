AC_PREREQ([2.69])
AC_INIT([hm-consume], [3.0.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE

# Where glibc has 32-bit offsets by default, it has 32-bit times too, and no file may date from 2038.
AH_BOTTOM([#if defined _FILE_OFFSET_BITS && !defined _TIME_BITS
#define _TIME_BITS 64
#endif])

AC_CHECK_MEMBER([struct stat.st_mtim], [],
  [AC_DEFINE([st_atim], [st_atimespec], [Define to the name that macOS has for it.])
   AC_DEFINE([st_ctim], [st_ctimespec], [Define to the name that macOS has for it.])
   AC_DEFINE([st_mtim], [st_mtimespec], [Define to the name that macOS has for it.])],
  [[#include <sys/stat.h>]])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing; contrib/bootstrap installs it])])
PKG_CHECK_MODULES([CJSON], [libcjson >= 1.7.14])
PKG_CHECK_MODULES([CRYPTO], [libcrypto >= 1.1.1])
AC_SEARCH_LIBS([pthread_create], [pthread], [], [AC_MSG_ERROR([POSIX threads are required])])
AC_SEARCH_LIBS([shm_open], [rt], [], [AC_MSG_ERROR([POSIX shared memory is required])])

# Each of these has a portable path beside it.
AC_CHECK_FUNCS([renameat2 renameatx_np syncfs fsync_volume_np sync_file_range])
# A recent SDK for macOS links both. But it deprecates vfork, and only macOS 13 has mknodat.
AC_CHECK_DECL([__APPLE__], [], [AC_CHECK_FUNCS([mknodat vfork])])
AC_CHECK_HEADERS([linux/fs.h linux/xattr.h sys/statfs.h])
AC_CHECK_FUNCS([statx])
AC_CHECK_DECL([F_SETLEASE], [AC_DEFINE([HAVE_LEASES], [1], [Define to ask whether a file has a writer.])],
  [], [[#include <fcntl.h>]])
AC_CHECK_MEMBERS([struct statx.stx_mnt_id], [], [], [[#include <sys/stat.h>]])

AC_ARG_ENABLE([inotify],
  [AS_HELP_STRING([--disable-inotify], [find new entries by polling alone])])
AS_IF([test "x$enable_inotify" != xno],
  [AC_CHECK_FUNC([inotify_init1],
    [AC_DEFINE([HAVE_INOTIFY], [1], [Define to wake on filesystem events.])],
    [AS_IF([test "x$enable_inotify" = xyes], [AC_MSG_ERROR([this system has no inotify])])])])

AC_CACHE_CHECK([for Linux's /proc], [hm_cv_procfs],
  [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <time.h>]], [[return __linux__ + CLOCK_BOOTTIME;]])],
    [hm_cv_procfs=yes], [hm_cv_procfs=no])])
AS_IF([test "$hm_cv_procfs" = yes],
  [AC_DEFINE([HAVE_PROCFS], [1], [Define to look processes up in Linux's /proc.])])

AC_CACHE_CHECK([whether a pipe's writer can see its fill], [hm_cv_pipe_fill],
  [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <sys/ioctl.h>]], [[return __linux__ + FIONREAD;]])],
    [hm_cv_pipe_fill=yes], [hm_cv_pipe_fill=no])])
AS_IF([test "$hm_cv_pipe_fill" = yes],
  [AC_DEFINE([HAVE_PIPE_FILL], [1], [Define if FIONREAD works on a pipe's write end.])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNINGS="-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla"
WARNINGS="$WARNINGS -Wstrict-prototypes -Wmissing-prototypes"
# Always an error, so that a new value of an enum cannot go unhandled.
WARNINGS="$WARNINGS -Werror=switch -Werror=switch-enum"
AS_IF([test "x$enable_werror" = xyes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_WITH([zsh-completions],
  [AS_HELP_STRING([--with-zsh-completions=DIR], [default: DATADIR/zsh/site-functions])],
  [], [with_zsh_completions='${datadir}/zsh/site-functions'])
AC_SUBST([zshdir], [$with_zsh_completions])

# systemd looks for user units in DATADIR under /usr, /usr/local and ~/.local alike.
AC_ARG_WITH([systemduserunitdir],
  [AS_HELP_STRING([--with-systemduserunitdir=DIR], [default: DATADIR/systemd/user; no for none])],
  [], [with_systemduserunitdir=yes])
AS_IF([test "x$with_systemduserunitdir" = xyes], [with_systemduserunitdir='${datadir}/systemd/user'])
AC_SUBST([systemduserunitdir], [$with_systemduserunitdir])
AM_CONDITIONAL([INSTALL_UNIT], [test "x$with_systemduserunitdir" != xno])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
