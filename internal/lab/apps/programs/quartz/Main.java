import static org.quartz.JobBuilder.newJob;
import static org.quartz.SimpleScheduleBuilder.simpleSchedule;
import static org.quartz.TriggerBuilder.newTrigger;

import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Properties;
import org.quartz.Job;
import org.quartz.JobDetail;
import org.quartz.JobExecutionContext;
import org.quartz.Scheduler;
import org.quartz.impl.StdSchedulerFactory;
import org.quartz.impl.jdbcjobstore.StdJDBCDelegate;
import org.quartz.spi.OperableTrigger;

/** A cluster of schedulers that share some jobs, each of which is due at once. */
public class Main {
    static final String URL = "jdbc:mariadb://127.0.0.1:" + System.getenv("PORT") + "/shop?allowMultiQueries=true";
    static volatile boolean hang;

    public static class Nothing implements Job {
        public void execute(JobExecutionContext context) {}
    }

    /** Stops in the middle of firing a trigger, as a node does whose JVM has paused. */
    public static class Pausing extends StdJDBCDelegate {
        @Override
        public int updateFiredTrigger(Connection connection, OperableTrigger trigger, String state, JobDetail job) throws SQLException {
            int rows = super.updateFiredTrigger(connection, trigger, state, job);
            while (hang) {
                java.util.concurrent.locks.LockSupport.park();
            }
            return rows;
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread.currentThread().setContextClassLoader(Main.class.getClassLoader());
        createTables();
        int nodes = Integer.parseInt(System.getenv("CLIENTS"));
        Scheduler[] cluster = new Scheduler[nodes];
        for (int node = 0; node < nodes; node++) {
            cluster[node] = new StdSchedulerFactory(settings(node)).getScheduler();
            // Nodes of one name are otherwise taken for the same scheduler.
            org.quartz.impl.SchedulerRepository.getInstance().remove("cluster");
        }
        for (int job = 0; job < 40; job++) {
            cluster[0].scheduleJob(newJob(Nothing.class).withIdentity("job" + job).build(), newTrigger().withIdentity("trigger" + job)
                .withSchedule(simpleSchedule().withIntervalInMilliseconds(10).repeatForever()).build());
        }
        for (Scheduler node : cluster) {
            node.start();
        }
        hang = System.getenv("MODE").equals("hang");
    }

    static void createTables() throws IOException, SQLException {
        byte[] script = Scheduler.class.getResourceAsStream("impl/jdbcjobstore/tables_mysql_innodb.sql").readAllBytes();
        try (Connection connection = DriverManager.getConnection(URL, "shop", "")) {
            connection.createStatement().execute(new String(script).strip());
        }
    }

    static Properties settings(int node) {
        Properties settings = new Properties();
        String[][] pairs = {
            {"scheduler.instanceName", "cluster"},
            {"scheduler.instanceId", "node" + node},
            {"scheduler.idleWaitTime", "1000"},
            {"threadPool.threadCount", "3"},
            {"jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX"},
            {"jobStore.driverDelegateClass", Pausing.class.getName()},
            {"jobStore.isClustered", "true"},
            {"jobStore.acquireTriggersWithinLock", "true"},
            {"jobStore.misfireThreshold", "3600000"},
            {"jobStore.dataSource", "pool" + node},
            {"dataSource.pool" + node + ".provider", "hikaricp"},
            {"dataSource.pool" + node + ".driver", "org.mariadb.jdbc.Driver"},
            {"dataSource.pool" + node + ".URL", URL},
            {"dataSource.pool" + node + ".user", "shop"},
            {"dataSource.pool" + node + ".maxConnections", "4"},
        };
        for (String[] pair : pairs) {
            settings.put("org.quartz." + pair[0], pair[1]);
        }
        return settings;
    }
}
