require_relative "../truth"

ActiveRecord::Base.pluralize_table_names = false

class Customer < ActiveRecord::Base; end
class Inventory < ActiveRecord::Base; end
class Entry < ActiveRecord::Base; end

class Basket < ActiveRecord::Base
  belongs_to :customer
  has_many :entries
end

class Checkout
  def call(customer_id)
    truth = nil
    ActiveRecord::Base.transaction do
      basket = Basket.create!(customer: Customer.find(customer_id))
      5.times do
        ActiveRecord::Base.transaction(requires_new: true) { basket.entries.create!(note: "for O'Brien") }
      end
      # Each worker has a gift of its own, which it locks by the same kind of statement.
      Inventory.lock.find(Integer(ENV.fetch("WORKER")) + 2)
      truth = Truth.new
      item = Inventory.lock.find(1)
      truth.granted
      item.update!(qty: item.qty - 1)
      basket.entries.create!(note: "postage")
      truth.pause
    end
    truth.released
  end
end
