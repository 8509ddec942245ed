import java.io.OutputStream;
import java.io.PrintStream;
import java.net.InetSocketAddress;
import org.apache.beam.sdk.expansion.service.ExpansionService;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.Metadata;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.Server;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.ServerCall;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.ServerCallHandler;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.ServerInterceptor;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.Status;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.netty.NettyServerBuilder;

/**
 * Beam's expansion service, for the one process that starts it. Beam's own main listens on every interface, and serves
 * any file. This listens on loopback, serves no files, and answers only calls that have the token in its environment.
 */
public final class PrivateExpansionService implements ServerInterceptor {
  private static final Metadata.Key<String> TOKEN = Metadata.Key.of("token", Metadata.ASCII_STRING_MARSHALLER);

  public <In, Out> ServerCall.Listener<In> interceptCall(
      ServerCall<In, Out> call, Metadata headers, ServerCallHandler<In, Out> next) {
    if (System.getenv("EXPANSION_TOKEN").equals(headers.get(TOKEN))) {
      return next.startCall(call, headers);
    }
    call.close(Status.PERMISSION_DENIED, new Metadata());
    return new ServerCall.Listener<In>() {};
  }

  public static void main(String[] arguments) {
    // The parent reads only as far as the port, so Beam's log must not fill the pipe.
    final PrintStream parent = System.err;
    System.setErr(new PrintStream(OutputStream.nullOutputStream()));
    try {
      final Server server = NettyServerBuilder.forAddress(new InetSocketAddress("127.0.0.1", 0))
                                .maxInboundMessageSize(Integer.MAX_VALUE)
                                .addService(new ExpansionService())
                                .intercept(new PrivateExpansionService())
                                .build()
                                .start();
      parent.println("listening on port " + server.getPort());
      server.awaitTermination();
    } catch (Throwable error) {
      parent.println(error);
      System.exit(1);
    }
  }
}
