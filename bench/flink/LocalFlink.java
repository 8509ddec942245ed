import org.apache.flink.configuration.Configuration;

final class LocalFlink {
  private LocalFlink() {}

  /** For a cluster within this process, which listens only on loopback and does not copy records between steps. */
  static Configuration configuration() {
    final Configuration config = new Configuration();
    for (String host : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      config.setString(host, "127.0.0.1");
    }
    config.setString("pipeline.object-reuse", "true");
    return config;
  }
}
