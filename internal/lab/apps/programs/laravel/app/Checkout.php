<?php

use Illuminate\Database\Capsule\Manager as DB;
use Illuminate\Database\Eloquent\Model;

abstract class Row extends Model
{
    public $timestamps = false;
    protected $guarded = [];

    public function getTable()
    {
        return strtolower(static::class);
    }
}

class Customer extends Row {}
class Inventory extends Row {}
class Basket extends Row {}
class Entry extends Row {}

function checkout(int $customerId): void
{
    DB::connection()->transaction(function () use ($customerId) {
        $basket = Basket::create(['customer_id' => Customer::findOrFail($customerId)->id]);
        for ($i = 0; $i < 8; $i++) {
            DB::connection()->transaction(fn () => Entry::create(['basket_id' => $basket->id, 'note' => "for O'Brien"]));
        }
        $item = Inventory::findOrFail(1);
        $truth = new Truth();
        $item->decrement('qty');
        $truth->granted();
        Entry::create(['basket_id' => $basket->id, 'note' => 'postage']);
        $truth->pause();
        return $truth;
    })->released();
}
