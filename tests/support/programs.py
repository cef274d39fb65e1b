"""Programs from Debian's packages that some tests need."""

import os
import shutil

import pytest

from support.servers import check_marked

CHECK_HTTP = os.environ.get("CHECK_HTTP", "/usr/lib/nagios/plugins/check_http")
CHECK_IPMI_SENSOR = "/usr/lib/nagios/plugins/check_ipmi_sensor"
CHROMIUM = "chromium-headless-shell"
"""The build without a window. The full one draws its own toolbars too, which takes far more CPU."""
IPMI_SENSORS = "/usr/sbin/ipmi-sensors"
PERL_IPC_RUN = "/usr/share/perl5/IPC/Run.pm"
PGBOUNCER = "/usr/sbin/pgbouncer"
SSHD = "/usr/sbin/sshd"
PACKAGES = {
    CHECK_HTTP: "monitoring-plugins-basic",
    CHECK_IPMI_SENSOR: "monitoring-plugins-contrib",
    IPMI_SENSORS: "freeipmi-tools",
    CHROMIUM: "chromium-headless-shell",
    "curl": "curl",
    "fish": "fish",
    "git": "git",
    "ipmi_sim": "openipmi",
    "ipmitool": "ipmitool",
    PERL_IPC_RUN: "libipc-run-perl",
    PGBOUNCER: "pgbouncer",
    "prometheus": "prometheus",
    "prometheus-ipmi-exporter": "prometheus-ipmi-exporter",
    "prometheus-node-exporter": "prometheus-node-exporter",
    "promtool": "prometheus",
    "qemu-system-arm": "qemu-system-arm",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
    SSHD: "openssh-server",
    "systemd-analyze": "systemd",
    "zsh": "zsh",
}
"""The package of each program. `.ci/run` installs them all."""
SERVERS = {
    *(CHROMIUM, "ipmi_sim", PGBOUNCER, "qemu-system-arm", SSHD),
    *("prometheus", "prometheus-ipmi-exporter", "prometheus-node-exporter"),
}


def require(name):
    """The program's path. Without the program, the test skips and says how to install it."""
    if name in SERVERS:
        check_marked(name)
    package = PACKAGES[name]
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not installed. On Debian or Ubuntu: sudo apt-get install {package}")
    return path
