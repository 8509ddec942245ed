package millrace.flink;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.beam.model.pipeline.v1.RunnerApi;
import org.apache.beam.model.pipeline.v1.RunnerApi.ExecutableStagePayload;
import org.apache.beam.model.pipeline.v1.RunnerApi.PTransform;
import org.apache.beam.runners.flink.FlinkPipelineOptions;
import org.apache.beam.runners.flink.FlinkStreamingPortablePipelineTranslator;
import org.apache.beam.runners.flink.FlinkStreamingPortablePipelineTranslator.StreamingTranslationContext;
import org.apache.beam.runners.flink.translation.wrappers.streaming.ExecutableStageDoFnOperator;
import org.apache.beam.runners.fnexecution.provisioning.JobInfo;
import org.apache.beam.sdk.util.construction.NativeTransforms;
import org.apache.beam.sdk.util.construction.graph.ExecutableStage;
import org.apache.beam.sdk.values.WindowedValue;
import org.apache.beam.vendor.grpc.v1p69p0.com.google.protobuf.InvalidProtocolBufferException;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.SimpleOperatorFactory;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.api.transformations.TwoInputTransformation;

/** Has Beam translate a stream, and mends the result so that its state outlives the job. */
final class StreamTranslator {
  private static final String IMPULSE = "beam:transform:impulse:v1";

  /** The submitter puts this transform before each step with stable input. */
  private static final String HOLD = "millrace:flink:hold_until_checkpoint:v1";

  /** Tells Beam's fuser that the runner itself executes a hold. Java's service loader finds it. */
  public static final class IsHold implements NativeTransforms.IsNativeTransform {
    @Override
    public boolean test(PTransform transform) {
      return transform.getSpec().getUrn().equals(HOLD);
    }
  }

  private final boolean takesCheckpoints;

  StreamTranslator(boolean takesCheckpoints) {
    this.takesCheckpoints = takesCheckpoints;
  }

  StreamExecutionEnvironment translate(RunnerApi.Pipeline pipeline, JobInfo job, FlinkPipelineOptions options)
      throws InvalidProtocolBufferException {
    final FlinkStreamingPortablePipelineTranslator beam =
        new FlinkStreamingPortablePipelineTranslator(Map.of(HOLD, StreamTranslator::addHold));
    final StreamingTranslationContext context = beam.createTranslationContext(job, options, null, List.of());
    final RunnerApi.Pipeline fused = withLastingStageNames(beam.prepareForTranslation(pipeline));
    beam.translate(context, fused);

    // An impulse that lost its state would fire again, and so its source would run twice.
    for (Map.Entry<String, PTransform> each : fused.getComponents().getTransformsMap().entrySet()) {
      if (!each.getValue().getSpec().getUrn().equals(IMPULSE)) continue;
      final String output = each.getValue().getOutputsMap().values().iterator().next();
      context.getDataStreamOrThrow(output).getTransformation().setUid(each.getKey());
    }
    final Set<Transformation<?>> all = new HashSet<>();
    for (Transformation<?> each : context.getExecutionEnvironment().getTransformations()) {
      all.addAll(each.getTransitivePredecessors());
    }
    all.forEach(this::useOwnOperator);
    return context.getExecutionEnvironment();
  }

  /** Flink finds a stage's state by its name. Beam's depend on its input and environment; this is its first step's. */
  private static RunnerApi.Pipeline withLastingStageNames(RunnerApi.Pipeline fused)
      throws InvalidProtocolBufferException {
    final RunnerApi.Pipeline.Builder renamed = fused.toBuilder();
    for (Map.Entry<String, PTransform> each : fused.getComponents().getTransformsMap().entrySet()) {
      final PTransform stage = each.getValue();
      if (!stage.getSpec().getUrn().equals(ExecutableStage.URN)) continue;
      final ExecutableStagePayload payload = ExecutableStagePayload.parseFrom(stage.getSpec().getPayload());
      final String name = payload.getTransforms(0);
      renamed.getComponentsBuilder().putTransforms(each.getKey(), stage.toBuilder().setUniqueName(name).build());
    }
    return renamed.build();
  }

  private static void addHold(String id, RunnerApi.Pipeline pipeline, StreamingTranslationContext context) {
    final PTransform hold = pipeline.getComponents().getTransformsOrThrow(id);
    final DataStream<WindowedValue<Object>> input =
        context.getDataStreamOrThrow(hold.getInputsMap().values().iterator().next());
    final boolean isChained = hold.getSpec().getPayload().toStringUtf8().equals("chained");
    context.addDataStream(hold.getOutputsMap().values().iterator().next(),
        input.transform(hold.getUniqueName(), input.getType(), new CheckpointHold<>(isChained)).uid(id));
  }

  private void useOwnOperator(Transformation<?> transformation) {
    if (!(transformation instanceof OneInputTransformation || transformation instanceof TwoInputTransformation)) return;
    final SimpleOperatorFactory<?> factory = Fields.get(transformation, "operatorFactory");
    if (!(factory.getOperator() instanceof ExecutableStageDoFnOperator)) return;
    final ExecutableStageDoFnOperator<?, ?> stock = (ExecutableStageDoFnOperator<?, ?>) factory.getOperator();
    Fields.set(
        transformation, "operatorFactory", SimpleOperatorFactory.of(new StageOperator<>(stock, takesCheckpoints)));
  }
}
