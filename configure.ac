AC_INIT([thpmon], [0.2.0])
AC_CONFIG_SRCDIR([daemon/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AM_CONDITIONAL([CROSS], [test "$cross_compiling" = yes])

PKG_CHECK_MODULES([DEPS], [libmicrohttpd gnutls numa libcjson libsystemd inih libdeflate libcap])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_WITH([bpf], [AS_HELP_STRING([--without-bpf], [no tracing: needs no libbpf, clang or bpftool])],
            [], [with_bpf=yes])
AC_ARG_VAR([CLANG], [compiler for the BPF programs])
AC_ARG_VAR([BPFTOOL], [makes skeletons of the BPF programs])
AS_IF([test "$with_bpf" != no], [
    PKG_CHECK_MODULES([BPF], [libbpf >= 1.0], [],
        [AC_MSG_ERROR([tracing needs libbpf 1.0 or later: install it, or pass --without-bpf])])
    AC_PATH_PROG([CLANG], [clang])
    AC_PATH_PROG([BPFTOOL], [bpftool], [], [$PATH:/usr/sbin:/sbin])
    AS_IF([test -z "$CLANG" || test -z "$BPFTOOL"],
          [AC_MSG_ERROR([tracing needs clang and bpftool: install them, or pass --without-bpf])])
    AC_DEFINE([WITH_BPF], [1], [Define to trace with eBPF.])
])
AM_CONDITIONAL([WITH_BPF], [test "$with_bpf" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings fatal])],
              [], [enable_werror=no])
WARNINGS="-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wundef -Wvla"
WARNINGS="$WARNINGS -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wpointer-arith"
dnl Table rows leave out what is zero, and FORMAT cuts on purpose.
WARNINGS="$WARNINGS -Wno-missing-field-initializers"
AC_CHECK_DECL([__clang__], [], [WARNINGS="$WARNINGS -Wno-format-truncation"])
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([thpmon $VERSION: tracing $with_bpf, unit tests $have_cmocka, fatal warnings $enable_werror])
