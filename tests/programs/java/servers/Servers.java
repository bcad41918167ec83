// Tomcat, Jetty, Netty and the JDK's pools in one JVM, on loopback. Each server has answered once.
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.*;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import java.net.*;
import java.util.concurrent.*;
import org.apache.catalina.startup.Tomcat;
import org.eclipse.jetty.server.*;

public class Servers {
    static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    static void ask(int port) throws Exception {
        try (Socket socket = new Socket(LOOPBACK, port)) {
            socket.getOutputStream().write("GET / HTTP/1.0\r\n\r\n".getBytes());
            socket.getInputStream().read();
        }
    }

    @ChannelHandler.Sharable
    public static class Closer extends ChannelInboundHandlerAdapter {
        public void channelRead(ChannelHandlerContext context, Object message) { context.close(); }
    }

    public static void main(String[] args) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", LOOPBACK.getHostAddress());
        tomcat.getHost();
        tomcat.start();
        ask(tomcat.getConnector().getLocalPort());

        Server jetty = new Server(new InetSocketAddress(LOOPBACK, 0));
        jetty.start();
        ask(((ServerConnector) jetty.getConnectors()[0]).getLocalPort());

        Channel netty = new ServerBootstrap().group(new NioEventLoopGroup(2))
            .channel(NioServerSocketChannel.class).childHandler(new Closer())
            .bind(LOOPBACK, 0).sync().channel();
        ask(((InetSocketAddress) netty.localAddress()).getPort());

        Executors.newFixedThreadPool(2).submit(() -> {}).get();
        System.out.println("ready");
        System.in.read();
    }
}
