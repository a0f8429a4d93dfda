# From a checkout:
#   git archive --prefix=anyverbs-0.1.0/ -o anyverbs-0.1.0.tar.gz HEAD
#   rpmbuild -tb anyverbs-0.1.0.tar.gz
#
# It uses no macro of one distribution, so that any rpmbuild can build it.

%global private %{_libdir}/anyverbs

# The private libraries have rdma-core's sonames. They must not satisfy another package's need for
# those, nor pull rdma-core in.
%global __provides_exclude_from ^%{private}/.*$
%global __requires_exclude ^lib(ibverbs|rdmacm|mlx5|efa|anyverbs.*)\\.so.*$

Name:           anyverbs
Version:        0.1.0
Release:        1%{?dist}
Summary:        RDMA userspace stack that also runs with no hardware
License:        BSD-2-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  cmake >= 3.20
BuildRequires:  gcc
BuildRequires:  kernel-headers
BuildRequires:  lowdown
BuildRequires:  ninja-build
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libudev)
BuildRequires:  python3-devel

%description
anyverbs has libibverbs, librdmacm, libmlx5 and libefa, binary compatible with
rdma-core, and software devices that need no adapter, kernel module or root.
They live beside rdma-core's, and a program uses them when "anyverbs run"
starts it.

%package devel
Summary:        Development files for anyverbs
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       kernel-headers

%description devel
The headers, the pkg-config and CMake files, the man pages of the calls, and
examples. They can be installed together with rdma-core-devel.

%package -n python3-anyverbs
Summary:        Python binding of anyverbs
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       python3

%description -n python3-anyverbs
The pyverbs of anyverbs, which "anyverbs run" puts on Python's path. It can be
installed together with python3-pyverbs.

%package default
Summary:        Make anyverbs the system's RDMA libraries
Requires:       %{name}%{?_isa} = %{version}-%{release}
Recommends:     libibverbs%{?_isa}

%description default
While this package is installed, every program that links libibverbs,
librdmacm, libmlx5 or libefa gets those of anyverbs. Removing it gives them
rdma-core's again. anyverbs drives mlx5, EFA and Soft-RoCE devices, and passes
every other device to rdma-core's own library and providers.

%prep
%setup -q

%build
CFLAGS="${CFLAGS:-%{optflags}}" cmake -S . -B build-rpm -G Ninja -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} \
    -DANYVERBS_PACKAGED=ON -DANYVERBS_TESTS=OFF -DPython3_EXECUTABLE=%{_bindir}/python3
cmake --build build-rpm %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build-rpm
mkdir -p %{buildroot}%{_sysconfdir}/ld.so.conf.d
mv %{buildroot}%{private}/ld.so.conf %{buildroot}%{_sysconfdir}/ld.so.conf.d/00-anyverbs-%{_arch}.conf

%check
build-rpm/bin/anyverbs run --fabric rpm-build -- build-rpm/bin/anyverbs ping

%post default -p /sbin/ldconfig

%postun default -p /sbin/ldconfig

%files
%license LICENSE
%{_bindir}/anyverbs
%dir %{private}
%{private}/lib*.so.*
%{private}/rsocket
%dir %{private}/anyverbs
%{private}/anyverbs/*.so
%{private}/anyverbs/aliases
%{private}/anyverbs/providers
%{_datadir}/bash-completion/completions/anyverbs
%dir %{_datadir}/doc/anyverbs
%doc %{_datadir}/doc/anyverbs/*.md
%doc %{_datadir}/doc/anyverbs/docs
%{_mandir}/man1/*
%{_mandir}/man7/*

%files devel
%{_includedir}/anyverbs
%{private}/lib*.so
%{private}/pkgconfig
%{_libdir}/cmake/anyverbs
%{_libdir}/pkgconfig/anyverbs.pc
%doc %{_datadir}/doc/anyverbs/examples
%{_mandir}/man3/*

%files -n python3-anyverbs
%{private}/anyverbs/python

# Not marked as configuration, so that it always goes on removal.
%files default
%{_sysconfdir}/ld.so.conf.d/00-anyverbs-%{_arch}.conf

%changelog
* Fri Dec 25 2026 The anyverbs project <anyverbs@example.org> - 0.1.0-1
- First release.
