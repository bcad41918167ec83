// Shop PORT: the slow query of shop.py, on Tomcat with JDBC.
import jakarta.servlet.http.*;
import java.io.*;
import java.sql.*;
import java.util.concurrent.*;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

public class Shop extends HttpServlet {
    final BlockingQueue<Connection> pool = new LinkedBlockingQueue<>();
    PrintStream log;

    void report(String seconds) throws Exception {
        Connection connection = pool.take();
        try (Statement statement = connection.createStatement()) {
            statement.execute("SELECT pg_sleep(" + seconds + ")"); // the slow query
        } finally {
            pool.add(connection);
        }
    }

    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        long start = System.nanoTime();
        try {
            String path = request.getServletPath();
            report(path.startsWith("/report/") ? new File(path).getName() : "0");
        } catch (Exception error) {
            throw new IOException(error);
        }
        log.println((System.nanoTime() - start) / 1000);
    }

    public static void main(String[] args) throws Exception {
        Shop shop = new Shop();
        shop.log = new PrintStream("access.log");
        while (shop.pool.size() < 2)
            shop.pool.add(DriverManager.getConnection(
                "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/postgres?user=pmp"));
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(Integer.parseInt(args[0]));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "shop", shop);
        context.addServletMappingDecoded("/", "shop");
        tomcat.getServer().setPort(-1);
        tomcat.start();
        System.out.println("ready");
        tomcat.getServer().await();
    }
}
