require "active_record"
require_relative "config/tags"
require_relative "app/checkout"

ActiveRecord::Base.establish_connection(adapter: "mysql2", host: "127.0.0.1", port: ENV.fetch("PORT"), username: "shop", database: "shop")
RAILS_ROOT = Dir.pwd # which marginalia takes off each line, as it does Rails.root
tag_statements
loop { Checkout.new.call(1) }
