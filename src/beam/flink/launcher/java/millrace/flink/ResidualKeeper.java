package millrace.flink;

import java.util.UUID;
import org.apache.beam.model.fnexecution.v1.BeamFnApi.DelayedBundleApplication;
import org.apache.beam.model.fnexecution.v1.BeamFnApi.ProcessBundleResponse;
import org.apache.beam.runners.core.StateInternalsFactory;
import org.apache.beam.runners.core.StateNamespace;
import org.apache.beam.runners.core.StateNamespaces;
import org.apache.beam.runners.core.TimerInternalsFactory;
import org.apache.beam.runners.fnexecution.control.BundleCheckpointHandler;
import org.apache.beam.runners.fnexecution.control.BundleCheckpointHandlers.StateAndTimerBundleCheckpointHandler;
import org.apache.beam.sdk.coders.Coder;
import org.apache.beam.sdk.coders.CoderException;
import org.apache.beam.sdk.state.TimeDomain;
import org.apache.beam.sdk.transforms.windowing.BoundedWindow;
import org.apache.beam.sdk.util.CoderUtils;
import org.apache.beam.sdk.values.WindowedValue;
import org.apache.beam.vendor.grpc.v1p69p0.com.google.protobuf.util.Durations;
import org.apache.beam.vendor.grpc.v1p69p0.com.google.protobuf.util.Timestamps;
import org.joda.time.Instant;

/**
 * Keeps the rest of each restriction in state, with a timer that resumes it, where Beam's operator looks for them.
 * Beam's own handler cuts delays and watermarks to whole seconds, and after a restart it uses its timers' names again.
 */
final class ResidualKeeper<T> implements BundleCheckpointHandler {
  private final TimerInternalsFactory<T> timers;
  private final StateInternalsFactory<T> states;
  private final Coder<WindowedValue<T>> coder;
  private final Coder<BoundedWindow> windowCoder;
  private final String nameStart = StateAndTimerBundleCheckpointHandler.SDF_PREFIX + ":" + UUID.randomUUID() + ":";
  private long count = 0;

  ResidualKeeper(StateAndTimerBundleCheckpointHandler<?> stock) {
    timers = Fields.get(stock, "timerInternalsFactory");
    states = Fields.get(stock, "stateInternalsFactory");
    coder = Fields.get(stock, "residualCoder");
    windowCoder = Fields.get(stock, "windowCoder");
  }

  @Override
  public void onCheckpoint(ProcessBundleResponse response) {
    for (DelayedBundleApplication residual : response.getResidualRootsList()) {
      final Instant due = Instant.now().plus(Durations.toMillis(residual.getRequestedTimeDelay()));
      final long watermark = residual.getApplication()
                                 .getOutputWatermarksMap()
                                 .values()
                                 .stream()
                                 .mapToLong(Timestamps::toMillis)
                                 .min()
                                 .orElse(BoundedWindow.TIMESTAMP_MIN_VALUE.getMillis());
      for (WindowedValue<T> rest : decode(residual).explodeWindows()) keep(rest, due, Instant.ofEpochMilli(watermark));
    }
  }

  private WindowedValue<T> decode(DelayedBundleApplication residual) {
    try {
      return CoderUtils.decodeFromByteArray(coder, residual.getApplication().getElement().toByteArray());
    } catch (CoderException error) {
      throw new IllegalStateException("a worker has returned a malformed restriction", error);
    }
  }

  private void keep(WindowedValue<T> rest, Instant due, Instant watermark) {
    final String name = nameStart + count++;
    final StateNamespace window = StateNamespaces.window(windowCoder, rest.getWindows().iterator().next());
    timers.timerInternalsForKey(rest.getValue()).setTimer(window, name, "", due, watermark, TimeDomain.PROCESSING_TIME);
    states.stateInternalsForKey(rest.getValue())
        .state(window, StateAndTimerBundleCheckpointHandler.residualStateTag(coder))
        .put(name, rest);
  }
}
