from django.db import models


class Customer(models.Model):
    name = models.CharField(max_length=40)

    class Meta:
        db_table = "customer"


class Inventory(models.Model):
    qty = models.IntegerField()

    class Meta:
        db_table = "inventory"


for n in range(40):
    Inventory.add_to_class("catalogue_attribute_%02d" % n, models.CharField(max_length=20, default=""))


class Basket(models.Model):
    customer = models.ForeignKey(Customer, models.PROTECT)

    class Meta:
        db_table = "basket"


class Entry(models.Model):
    basket = models.ForeignKey(Basket, models.CASCADE)
    note = models.CharField(max_length=40)

    class Meta:
        db_table = "entry"
