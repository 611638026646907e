// The usual changes of a Knex application's migrations.
const knex = require("knex")({ client: "mysql2", connection: { host: "127.0.0.1", port: process.env.PORT, user: "root", database: "shop" } });

/** @type {Array<(table: import("knex").Knex.AlterTableBuilder) => unknown>} */
const changes = [
  (t) => t.string("slug", 50).after("id"),
  (t) => t.integer("user_id").unsigned().references("users.id"),
  (t) => t.unique("slug"),
  (t) => t.string("slug", 200).alter(),
  (t) => t.bigInteger("views").alter(),
  (t) => t.enu("state", ["new", "done"]).defaultTo("new"),
  (t) => t.enu("state", ["new", "done", "old"]).defaultTo("new").alter(),
  (t) => t.json("meta"),
  (t) => t.timestamps(true, true),
  (t) => t.renameColumn("title", "name"),
  (t) => t.dropNullable("name"),
  (t) => t.dropForeign("user_id"),
  (t) => t.dropColumns("user_id", "meta"),
];

(async () => {
  await knex.schema.createTable("users", (t) => t.increments());
  await knex.schema.createTable("posts", (t) => [t.increments(), t.string("title"), t.integer("views")]);
  for (const change of changes) await knex.schema.alterTable("posts", change);
  await knex.destroy();
})();
