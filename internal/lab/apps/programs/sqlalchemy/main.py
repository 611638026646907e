import os

from sqlalchemy import create_engine, event
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session
from truth import Truth

engine = create_engine("mysql+pymysql://shop@127.0.0.1:%s/shop" % os.environ["PORT"])
Base = automap_base()
Base.prepare(autoload_with=engine)
Basket, Customer, Entry, Inventory = (Base.classes[name] for name in ("basket", "customer", "entry", "inventory"))
sent = [""]


@event.listens_for(engine, "after_cursor_execute")
def remember(connection, cursor, statement, parameters, context, many):
    sent[0] = cursor._executed


def checkout(customer_id):
    with Session(engine) as session, session.begin():
        basket = Basket(customer=session.get(Customer, customer_id))
        session.add(basket)
        for _ in range(17):
            with session.begin_nested():
                session.add(Entry(basket=basket, note="for O'Brien"))
        truth = Truth(lambda: sent[0])
        item = session.get(Inventory, 1, with_for_update=True)
        truth.granted()
        item.qty -= 1
        session.add(Entry(basket=basket, note="postage"))
        session.flush()
        truth.pause()
    truth.released()


while True:
    checkout(1)
