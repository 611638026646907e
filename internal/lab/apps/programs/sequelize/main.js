// A forum: each reply is a child of its topic, which counts them.
const { Sequelize, DataTypes } = require('sequelize');
const { setTimeout: sleep } = require('node:timers/promises');

const clients = Number(process.env.CLIENTS);
const db = new Sequelize('shop', 'shop', '', { dialect: 'mysql', host: '127.0.0.1', port: process.env.PORT, logging: false, pool: { max: clients } });
const Topic = db.define('topic', { answers: { type: DataTypes.INTEGER, defaultValue: 0 } });
const Reply = db.define('reply', { body: DataTypes.STRING });
const Member = db.define('member', { name: DataTypes.STRING });
Topic.hasMany(Reply);

/** @param {import('sequelize').Transaction} transaction */
async function mention(transaction) {
  for (let member = 1; member <= 12; member++) {
    await Member.findByPk(member, { transaction });
  }
}

/** @type {Record<string, (transaction: import('sequelize').Transaction) => Promise<void>>} */
const reply = {
  // The child's foreign key shares the topic's row, and the count then wants it alone.
  async deadlock(transaction) {
    await Reply.create({ topicId: 1, body: 'hello' }, { transaction });
    await mention(transaction);
    await Topic.increment('answers', { where: { id: 1 }, transaction });
  },
  async busy(transaction) {
    await Topic.increment('answers', { where: { id: 1 }, transaction });
    await Reply.create({ topicId: 1, body: 'hello' }, { transaction });
    await mention(transaction);
  },
  async hang(transaction) {
    await reply.busy(transaction);
    await sleep(3600_000);
  },
};

async function client() {
  for (;;) {
    await db.transaction(reply[process.env.MODE]).catch((error) => {
      if (error.parent?.errno !== 1213) throw error;
    });
    await sleep(process.env.MODE === 'deadlock' ? Math.random() * 400 : 0);
  }
}

db.sync().then(() => Topic.create({})).then(() => Promise.all(Array.from({ length: clients }, client)));
