package millrace.flink;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.apache.beam.vendor.grpc.v1p69p0.com.google.protobuf.Struct;
import org.apache.beam.vendor.grpc.v1p69p0.com.google.protobuf.Value;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.runtime.checkpoint.MasterTriggerRestoreHook;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.checkpoint.WithMasterCheckpointHook;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.DiscardingSink;
import org.apache.flink.streaming.api.functions.source.SourceFunction;

/**
 * A source of nothing, which ties a job's checkpoints to the program that took them. Each checkpoint starts with the
 * deployment's description, and a job refuses one whose state it might misread. docs/checkpoint-format.md has the
 * description's fields.
 */
final class Deployment
    implements SourceFunction<Byte>, WithMasterCheckpointHook<Struct>, CheckpointedFunction, CheckpointListener {
  private static final long serialVersionUID = 1;

  private final Struct description;
  private volatile boolean isCancelled = false;
  private transient boolean hasLeftMark;

  Deployment(Struct description) {
    final Value now = Value.newBuilder().setStringValue(Long.toString(System.currentTimeMillis())).build();
    this.description = description.toBuilder().putFields("launched_at", now).build();
  }

  void addTo(StreamExecutionEnvironment flink) {
    if (!folder().isEmpty()) flink.getCheckpointConfig().setCheckpointStorage(folder() + "/checkpoints");
    // Flink would refuse even the loss of a step that keeps nothing. It is needed as a judge only of other SDKs' steps.
    final boolean coversAll = description.getFieldsOrThrow("covers_all_state").getBoolValue();
    flink.configure(new Configuration().set(StateRecoveryOptions.SAVEPOINT_IGNORE_UNCLAIMED_STATE, coversAll));
    flink.addSource(this, "Deployment", Types.BYTE)
        .uid("millrace-deployment")
        .addSink(new DiscardingSink<>())
        .setParallelism(1);
  }

  private String text(String field) {
    return description.getFieldsOrThrow(field).getStringValue();
  }

  private String folder() {
    return text("folder");
  }

  private Path mark() {
    return new Path(folder() + "/deployments/" + text("launched_at"));
  }

  @Override
  public void initializeState(FunctionInitializationContext context) throws Exception {
    // Flink calls an operator restored only if it has some state.
    context.getOperatorStateStore().getListState(new ListStateDescriptor<>("nothing", Types.BYTE));
    if (context.isRestored() || folder().isEmpty() || !mark().getFileSystem().exists(mark().getParent())) return;
    throw new SuppressRestartsException(new Refusal(folder()
        + " has the state of an earlier job, which this one was not given. Run the jar from that job's"
        + " latest savepoint or checkpoint, as with flink run -s; or give it an empty --checkpoint_dir"));
  }

  @Override
  public void snapshotState(FunctionSnapshotContext context) {}

  /**
   * Flink removes a job's checkpoints when it stops with a savepoint, wherever that goes. The mark then tells the next
   * submission that there is newer state than any in the folder.
   */
  @Override
  public void notifyCheckpointComplete(long checkpoint) throws IOException {
    if (hasLeftMark || folder().isEmpty()) return;
    final FileSystem files = mark().getFileSystem();
    if (!files.exists(mark())) {
      final Path unfinished = new Path(mark().getParent(), "." + mark().getName());
      try (OutputStream file = files.create(unfinished, FileSystem.WriteMode.OVERWRITE)) {
        description.writeTo(file);
      }
      if (!files.rename(unfinished, mark())) throw new IOException("cannot write " + mark());
    }
    hasLeftMark = true;
  }

  @Override
  public void run(SourceContext<Byte> context) throws InterruptedException {
    while (!isCancelled) Thread.sleep(50);
  }

  @Override
  public void cancel() {
    isCancelled = true;
  }

  @Override
  public MasterTriggerRestoreHook<Struct> createMasterTriggerRestoreHook() {
    return new Hook();
  }

  /** The submitter has judged the state that it was shown. Of any other, only what has not changed is taken. */
  private void check(Struct saved) {
    if (saved == null) throw new Refusal("this savepoint is not of a job that Millrace's launcher has run");
    final Map<String, Value> own = states(description, "states");
    final Map<String, Value> judged = states(description, "judged_states");
    final Map<String, Value> found = states(saved, "states");
    if (found.equals(judged)) return;
    for (Map.Entry<String, Value> state : found.entrySet()) {
      if (!own.containsKey(state.getKey())) throw refusal("has changed " + state.getValue().getStringValue());
    }
    for (Map.Entry<String, Value> state : states(description, "states_of_earlier_input").entrySet()) {
      if (!found.containsKey(state.getKey())) throw refusal("has added " + state.getValue().getStringValue());
    }
  }

  private static Refusal refusal(String change) {
    return new Refusal("since the savepoint, the job " + change
        + ". Write its jar again where the savepoint can be read, with"
        + " --checkpoint_dir or --start_from, which says what can be kept");
  }

  private static Map<String, Value> states(Struct description, String field) {
    return description.getFieldsOrThrow(field).getStructValue().getFieldsMap();
  }

  private final class Hook implements MasterTriggerRestoreHook<Struct>, SimpleVersionedSerializer<Struct> {
    @Override
    public String getIdentifier() {
      return "millrace";
    }

    @Override
    public CompletableFuture<Struct> triggerCheckpoint(long checkpoint, long time, Executor executor) {
      return CompletableFuture.completedFuture(description);
    }

    @Override
    public void restoreCheckpoint(long checkpoint, Struct saved) {
      check(saved);
    }

    @Override
    public SimpleVersionedSerializer<Struct> createCheckpointDataSerializer() {
      return this;
    }

    @Override
    public int getVersion() {
      return 1;
    }

    @Override
    public byte[] serialize(Struct saved) {
      return saved.toByteArray();
    }

    @Override
    public Struct deserialize(int version, byte[] bytes) throws IOException {
      if (version != getVersion()) throw new Refusal("a later release of Millrace has written this savepoint");
      return Struct.parseFrom(bytes);
    }
  }
}
