<?php

require 'Illuminate/Database/autoload.php';
require 'Illuminate/Events/autoload.php';
require __DIR__ . '/app/Tags.php';
require __DIR__ . '/app/Checkout.php';
require __DIR__ . '/Truth.php';

$capsule = new Illuminate\Database\Capsule\Manager();
$capsule->addConnection(['driver' => 'mysql', 'host' => '127.0.0.1', 'port' => getenv('PORT'), 'username' => 'shop', 'password' => '', 'database' => 'shop', 'charset' => 'utf8mb4']);
$capsule->setEventDispatcher(new Illuminate\Events\Dispatcher());
$capsule->setAsGlobal();
$capsule->bootEloquent();
$capsule->getConnection()->listen(fn ($query) => Truth::$statement = $query->sql);

while (true) {
    checkout(1);
}
