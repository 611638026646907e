from django.db import connection, transaction
from truth import Truth

from .models import Basket, Customer, Entry, Inventory


def checkout(customer_id):
    with transaction.atomic():
        customer = Customer.objects.get(pk=customer_id)
        basket = Basket.objects.create(customer=customer)
        truth = Truth(lambda: connection.queries[-1]["sql"])
        item = Inventory.objects.select_for_update().get(pk=1)
        truth.granted()
        for _ in range(5):
            with transaction.atomic():
                Entry.objects.create(basket=basket, note="for O'Brien")
        item.qty -= 1
        item.save(update_fields=["qty"])
        Entry.objects.create(basket=basket, note="postage")
        truth.pause()  # the call to the payment provider
    truth.released()
