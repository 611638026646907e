#!/bin/sh
# Makes the recorder's account. The service stays off until it is enabled.
if command -v systemd-sysusers >/dev/null; then
	systemd-sysusers locktop.conf
fi
