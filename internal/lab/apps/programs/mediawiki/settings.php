<?php
// The installer's own settings, and then what the lab needs beside them.
require getenv('SETTINGS') . '/LocalSettings.php';

$wgRateLimits = [];
$wgPingback = false;
$wgEnableEmail = false;
$wgCacheDirectory = getenv('SETTINGS') . '/cache';

// An edit whose summary asks for it stops before its commit, as behind an extension that calls a service.
$wgHooks['RevisionFromEditComplete'][] = static function ($page, $revision) {
	if ($revision->getComment()->text === 'hang') {
		sleep(3600);
	}
};
