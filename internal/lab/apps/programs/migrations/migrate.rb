# The usual changes of a Rails application's migrations.
require "active_record"

ActiveRecord::Base.establish_connection(adapter: "mysql2", host: "127.0.0.1", port: ENV.fetch("PORT"), username: "root", database: "shop")
ActiveRecord::Migration.verbose = false
ActiveRecord::Schema.define do
  create_table(:users) { |t| t.string :name, limit: 40 }
  create_table(:posts) { |t| t.string :title; t.integer :views; t.text :body }
  add_column :users, :admin, :boolean, default: false, null: false
  add_reference :posts, :user, foreign_key: true
  add_index :users, :name, unique: true
  add_timestamps :posts, null: true
  change_column :users, :name, :string, limit: 60
  change_column :users, :name, :string, limit: 255
  change_column :posts, :views, :bigint
  change_column_null :posts, :title, false
  change_column_default :posts, :views, 0
  rename_column :posts, :body, :content
  rename_index :users, "index_users_on_name", "by_name"
  add_index :posts, :content, type: :fulltext
  change_table(:users, bulk: true) { |t| t.string :city; t.index :city }
  remove_foreign_key :posts, :users
  remove_column :posts, :user_id
  remove_index :users, name: "by_name"
end
