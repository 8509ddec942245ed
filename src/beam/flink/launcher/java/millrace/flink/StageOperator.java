package millrace.flink;

import java.util.Map;
import org.apache.beam.model.pipeline.v1.RunnerApi.ExecutableStagePayload;
import org.apache.beam.runners.core.DoFnRunner;
import org.apache.beam.runners.core.StepContext;
import org.apache.beam.runners.core.TimerInternals.TimerData;
import org.apache.beam.runners.core.construction.SerializablePipelineOptions;
import org.apache.beam.runners.flink.adapter.FlinkKey;
import org.apache.beam.runners.flink.translation.wrappers.streaming.ExecutableStageDoFnOperator;
import org.apache.beam.runners.fnexecution.provisioning.JobInfo;
import org.apache.beam.sdk.coders.Coder;
import org.apache.beam.sdk.values.PCollectionView;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.LatencyMarker;

/** Beam's operator for a stage, with what a stream needs to run for months. */
final class StageOperator<InputT, OutputT> extends ExecutableStageDoFnOperator<InputT, OutputT> {
  private static final long serialVersionUID = 1;
  private static final String PROCESS_RESTRICTIONS = "beam:transform:sdf_process_sized_element_and_restrictions:v1";

  private final boolean isSource;
  private long inputWatermark = Long.MIN_VALUE;

  /** The job's sources never end by themselves, so the end of this operator's input means a drain. */
  private final boolean endsOnlyByDraining;

  StageOperator(ExecutableStageDoFnOperator<?, ?> stock, boolean endsOnlyByDraining) {
    super(Fields.get(stock, "stepName"), Fields.get(stock, "windowedInputCoder"), Fields.get(stock, "outputCoders"),
        Fields.get(stock, "mainOutputTag"), Fields.get(stock, "additionalOutputTags"),
        null, // The factory's type is not public, so it is set below.
        Fields.get(stock, "sideInputTagMapping"), Fields.get(stock, "sideInputs"), Fields.get(stock, "sideInputIds"),
        Fields.<SerializablePipelineOptions>get(stock, "serializedOptions").get(), Fields.get(stock, "payload"),
        Fields.get(stock, "jobInfo"), Fields.get(stock, "contextFactory"), Fields.get(stock, "outputMap"),
        Fields.get(stock, "windowingStrategy"), Fields.get(stock, "keyCoder"), Fields.get(stock, "keySelector"));
    Fields.set(this, "outputManagerFactory", Fields.get(stock, "outputManagerFactory"));
    this.endsOnlyByDraining = endsOnlyByDraining;
    final ExecutableStagePayload payload = Fields.get(stock, "payload");
    isSource = payload.getTransformsList()
                   .stream()
                   .map(payload.getComponents()::getTransformsOrThrow)
                   .anyMatch(transform -> transform.getSpec().getUrn().equals(PROCESS_RESTRICTIONS));
    sideInputs.forEach(StageOperator::mendCoder);
    Fields.<Map<?, PCollectionView<?>>>get(stock, "sideInputIds").values().forEach(StageOperator::mendCoder);
  }

  /** Beam gives a view the coder of a windowed list of values, and then saves each value with it. */
  private static void mendCoder(PCollectionView<?> view) {
    final Coder<?> list = view.getCoderInternal().getCoderArguments().get(0);
    Fields.set(view, "coder", list.getCoderArguments().get(0));
  }

  @Override
  public void open() throws Exception {
    // Operators share a worker by the job's id. One that restarts must not get the worker whose death was the cause.
    final JobInfo job = Fields.get(this, "jobInfo");
    final String attempt = job.jobId() + "-" + getRuntimeContext().getTaskInfo().getAttemptNumber();
    Fields.set(this, "jobInfo", JobInfo.create(attempt, job.jobName(), job.retrievalToken(), job.pipelineOptions()));
    super.open();
    Fields.set(this, "flinkMetricContainer", new LiveMetrics(getRuntimeContext(), stepName));
  }

  /** Beam calls this while it opens, when it has made its handlers and has yet to use them. */
  @Override
  protected DoFnRunner<InputT, OutputT> createWrappingDoFnRunner(DoFnRunner<InputT, OutputT> inner, StepContext step) {
    if (isSource) Fields.set(this, "checkpointHandler", new ResidualKeeper<>(Fields.get(this, "checkpointHandler")));
    return super.createWrappingDoFnRunner(inner, step);
  }

  /**
   * Beam emits no watermark during a bundle, and a source that has more to read starts its next bundle before Beam
   * gets round to it.
   */
  @Override
  public void onProcessingTime(InternalTimer<FlinkKey, TimerData> timer) {
    try {
      if (isSource) processWatermark1(new Watermark(getEffectiveInputWatermark()));
    } catch (Exception error) {
      throw new IllegalStateException("cannot advance the watermark", error);
    }
    super.onProcessingTime(timer);
  }

  /**
   * At a bundle's end, Beam sets the input's watermark back to the elements that await a side input. A bounded input
   * sends no other, so the step's output would never be complete.
   */
  @Override
  public long applyInputWatermarkHold(long watermark) {
    if (sideInputs.isEmpty()) return super.applyInputWatermarkHold(watermark);
    inputWatermark = Math.max(inputWatermark, Fields.<Long>get(this, "currentInputWatermark"));
    Fields.set(this, "currentInputWatermark", inputWatermark);
    return super.applyInputWatermarkHold(getEffectiveInputWatermark());
  }

  /** {@link CheckpointHold} sends one after the elements that it releases. */
  @Override
  public void processLatencyMarker(LatencyMarker marker) throws Exception {
    if (marker.getMarkedTime() == 0) {
      invokeFinishBundle();
    } else {
      super.processLatencyMarker(marker);
    }
  }

  /** Beam would resume a source's restrictions until none is left. They stay in the state, for the next run. */
  @Override
  public void flushData() throws Exception {
    if (isSource && endsOnlyByDraining) {
      invokeFinishBundle();
      output.emitWatermark(Watermark.MAX_WATERMARK);
    } else {
      super.flushData();
    }
  }
}
