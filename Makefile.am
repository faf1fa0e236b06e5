AM_CPPFLAGS = -D_GNU_SOURCE -DSYSCONFDIR='"$(sysconfdir)"' -DDOCDIR='"$(docdir)"' \
	$(DEPS_CFLAGS) $(BPF_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr
DEPS = libthpmon.a $(DEPS_LIBS) $(BPF_LIBS) -lm
LDADD = $(DEPS) $(CMOCKA_LIBS)

bin_PROGRAMS = thpmon
thpmon_SOURCES = daemon/cli/main.c
thpmon_LDADD = $(DEPS)

noinst_LIBRARIES = libthpmon.a
libthpmon_a_SOURCES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = .ci .clang-format .clang-tidy .flake8 CHANGELOG.md LICENSE README.md bootstrap contrib docs
check_PROGRAMS =
unit_tests =
as_c_string = $(SED) -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/'

include lib/local.am
include probes/host/local.am
include probes/metrics/local.am
include probes/cgroup/local.am
include probes/process/local.am
include probes/services/local.am
include probes/facts/local.am
include probes/own_round/local.am
include probes/counters/local.am
include probes/scans/local.am
include probes/trace/local.am
include probes/measure/local.am
include probes/bench/local.am
include probes/compare/local.am
include probes/trial/local.am
include probes/sources/local.am
include daemon/settings/local.am
include daemon/window/local.am
include daemon/advice/local.am
include daemon/findings/local.am
include daemon/history/local.am
include daemon/render/local.am
include daemon/http/local.am
include daemon/serve/local.am
include daemon/cli/local.am
include etc/local.am
include contrib/local.am
include tests/local.am
include tests/guest/local.am
include tests/fuzz/local.am

# EXTRA_DIST would also take what was built under tests/. A newer local.am would call for automake.
dist-hook:
	$(print_commit) >$(distdir)/.commit
	cp -Rpf $(srcdir)/tests $(distdir)
	chmod -R u+w $(distdir)
	find $(distdir) \( -name __pycache__ -o -name .pytest_cache -o -name .deps -o -name '*.o' \) \
	    -prune -exec rm -rf {} +
	cd $(distdir) && rm -f $(check_PROGRAMS) tests/*/*.log tests/*/*.trs tests/*/.dirstamp
