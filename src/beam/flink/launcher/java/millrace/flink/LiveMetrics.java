package millrace.flink;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.apache.beam.model.jobmanagement.v1.JobApi.MetricResults;
import org.apache.beam.model.pipeline.v1.MetricsApi.MonitoringInfo;
import org.apache.beam.runners.core.metrics.MonitoringInfoConstants.Urns;
import org.apache.beam.runners.flink.metrics.FlinkMetricContainer;
import org.apache.beam.vendor.grpc.v1p69p0.com.google.protobuf.InvalidProtocolBufferException;
import org.apache.beam.vendor.grpc.v1p69p0.com.google.protobuf.util.JsonFormat;
import org.apache.flink.api.common.accumulators.Accumulator;
import org.apache.flink.api.common.functions.RuntimeContext;

/**
 * Shows an operator's user metrics as an accumulator, which Flink's REST interface has while the job runs. Beam does
 * that only as the job ends, and leaves out gauges.
 */
final class LiveMetrics extends FlinkMetricContainer {
  private final String stage;
  private final Map<Map<String, String>, MonitoringInfo> gauges = new ConcurrentHashMap<>();

  LiveMetrics(RuntimeContext context, String stage) {
    super(context);
    this.stage = stage;
    getMetricsContainer(stage);
    final String name = "millrace.metrics/" + stage + "/" + context.getTaskInfo().getIndexOfThisSubtask();
    context.addAccumulator(name, new Report(this, ""));
  }

  @Override
  public void updateMetrics(String stepName, List<MonitoringInfo> infos) {
    final List<MonitoringInfo> users =
        infos.stream().filter(info -> info.getUrn().startsWith("beam:metric:user:")).collect(Collectors.toList());
    if (users.isEmpty()) return;
    for (MonitoringInfo info : users) {
      if (isGauge(info)) gauges.put(info.getLabelsMap(), info);
    }
    super.updateMetrics(stepName, users);
  }

  @Override
  public void registerMetricsForPipelineResult() {}

  private static boolean isGauge(MonitoringInfo info) {
    return info.getUrn().equals(Urns.USER_LATEST_INT64);
  }

  private String toJson() {
    final MetricResults.Builder results = MetricResults.newBuilder().addAllAttempted(gauges.values());
    for (MonitoringInfo info : getMetricsContainer(stage).getMonitoringInfos()) {
      if (!isGauge(info)) results.addAttempted(info);
    }
    try {
      return JsonFormat.printer().omittingInsignificantWhitespace().print(results);
    } catch (InvalidProtocolBufferException error) {
      throw new IllegalStateException(error);
    }
  }

  /** The text is made only when Flink sends the accumulator to the job manager, which is at each heartbeat. */
  private static final class Report implements Accumulator<String, String> {
    private static final long serialVersionUID = 1;

    /** It is null in a copy. */
    private final transient LiveMetrics source;

    private String json;

    Report(LiveMetrics source, String json) {
      this.source = source;
      this.json = json;
    }

    @Override
    public String getLocalValue() {
      return source == null ? json : source.toJson();
    }

    @Override
    public void add(String value) {
      json = value;
    }

    @Override
    public void resetLocal() {
      json = "";
    }

    @Override
    public void merge(Accumulator<String, String> other) {
      json = other.getLocalValue();
    }

    @Override
    public Report clone() {
      return new Report(null, getLocalValue());
    }

    private Object writeReplace() {
      return clone();
    }
  }
}
