<?php

// What one checkout knows of its own lock.
class Truth
{
    public static string $statement = '';
    private array $facts;

    public function __construct()
    {
        $this->facts = ['asked' => microtime(true), 'released' => 0];
    }

    // Is called on the line after the one that took the lock.
    public function granted(): void
    {
        $caller = debug_backtrace()[0];
        $line = substr($caller['file'], strlen(__DIR__) + 1) . ':' . ($caller['line'] - 1);
        $this->facts += ['granted' => microtime(true), 'line' => $line, 'statement' => self::$statement];
    }

    public function pause(): void
    {
        echo json_encode($this->facts), "\n";
        usleep((int) (getenv('HOLD') * 1e6));
    }

    public function released(): void
    {
        $this->facts['released'] = microtime(true);
        echo json_encode($this->facts), "\n";
    }
}
