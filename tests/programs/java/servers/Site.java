// Site PORT: Tomcat with one servlet, on loopback.
import jakarta.servlet.http.*;
import java.io.IOException;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

public class Site extends HttpServlet {
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        for (int row = 0; row < 200; row++)
            response.getWriter().println("row " + row);
    }

    public static void main(String[] args) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(Integer.parseInt(args[0]));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "site", new Site());
        context.addServletMappingDecoded("/", "site");
        tomcat.getServer().setPort(-1);
        tomcat.start();
        System.out.println("ready");
        tomcat.getServer().await();
    }
}
