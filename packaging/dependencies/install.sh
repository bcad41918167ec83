#!/bin/bash
# install.sh PACKAGE...: apt-get install, without starting a service now or at the next boot.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
policy=/usr/sbin/policy-rc.d

enabled_units() {
	find /etc/systemd/system -path '*.wants/*' -printf '%f\n' 2>/dev/null | sort -u || true
}

# A policy that is already there is the administrator's, and stays.
if [[ ! -e $policy ]]; then
	trap 'rm -f "$policy"' EXIT
	printf '#!/bin/sh\nexit 101\n' >"$policy"
	chmod +x "$policy"
fi

[[ $* != *:arm64* ]] || dpkg --add-architecture arm64
apt=(apt-get -qq -o DPkg::Lock::Timeout=300)
"${apt[@]}" update || echo "going on with the package lists that are here" >&2
packages=("$@")
# Ubuntu has perf under another name.
if grep -qx ID=ubuntu /etc/os-release; then
	packages=("${packages[@]/#linux-perf/linux-tools-generic}")
fi
# Not every release has every server and runtime. Tests skip aloud without them.
offered=$(apt-cache madison "${packages[@]}" | tr -d ' ' | cut -d '|' -f 1)
for i in "${!packages[@]}"; do
	if ! grep -qxF "${packages[i]}" <<<"$offered"; then
		echo "going on without ${packages[i]}, which apt does not offer" >&2
		unset 'packages[i]'
	fi
done

before=$(enabled_units)
"${apt[@]}" install -y --no-install-recommends "${packages[@]}" >/dev/null
if command -v systemctl >/dev/null; then
	comm -13 <(echo "$before") <(enabled_units) | xargs -r systemctl disable --quiet || true
fi
