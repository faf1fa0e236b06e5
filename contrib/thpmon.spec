Name:           thpmon
Version:        0.2.0
Release:        1%{?dist}
Summary:        Monitor of what transparent huge pages gain and cost
License:        MIT AND (MIT OR GPL-2.0-only)
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

# RHEL and its rebuilds need the EPEL and CRB repositories.
BuildRequires:  bpftool clang gcc make systemd-rpm-macros
BuildRequires:  pkgconfig(cmocka) pkgconfig(gnutls) pkgconfig(inih) pkgconfig(libbpf)
BuildRequires:  pkgconfig(libcap) pkgconfig(libcjson) pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libsystemd) pkgconfig(numa) pkgconfig(libdeflate)

%description
thpmon measures what huge pages gain on a host with short, paired benchmarks.
It reads what they cost from the kernel's counters, traces compaction and
reclaim stalls to a process and cgroup, and gives a verdict with a remedy.
It serves Prometheus metrics and JSON, and never changes a host setting.

%prep
%setup -q

%build
%configure --docdir=%{_docdir}/%{name}
%make_build

%install
%make_install

%check
%make_build check

%post
%{?systemd_post:%systemd_post thpmon.service thpmon.socket}

%preun
%{?systemd_preun:%systemd_preun thpmon.service thpmon.socket}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart thpmon.service}

%files
%license LICENSE
%doc %{_docdir}/%{name}
%{_bindir}/thpmon
%dir %{_sysconfdir}/thpmon
%dir %{_sysconfdir}/thpmon/conf.d
%config(noreplace) %{_sysconfdir}/thpmon/thpmon.conf
%{_prefix}/lib/systemd/system/thpmon.service
%{_prefix}/lib/systemd/system/thpmon.socket
%{_datadir}/bash-completion/completions/thpmon
%{_datadir}/thpmon
%{_mandir}/man1/thpmon.1*
%{_mandir}/man5/thpmon.conf.5*
