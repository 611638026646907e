<?php

use Illuminate\Database\Connection;
use Illuminate\Database\MySqlConnection;

Connection::resolverFor('mysql', fn (...$arguments) => new class (...$arguments) extends MySqlConnection {
    protected function run($query, $bindings, Closure $callback)
    {
        $ours = fn ($frame) => str_starts_with($frame['file'] ?? '', __DIR__) && $frame['file'] !== __FILE__;
        $frame = current(array_filter(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS), $ours));
        $tag = $frame ? " /*file='" . rawurlencode('app' . substr($frame['file'], strlen(__DIR__)) . ':' . $frame['line']) . "'*/" : '';
        return parent::run($query . $tag, $bindings, $callback);
    }
});
