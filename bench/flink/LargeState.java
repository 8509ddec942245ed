import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/**
 * What large_state.cpp does, with RocksDB state. RocksDB gets 500 MB, and the JVM's heap comes on top.
 *
 * <p>Usage: LargeState KEYS UPDATES STATE_FOLDER PARALLELISM
 */
public final class LargeState {
  private static final int VALUE_BYTES = 1000;
  private static final AtomicLong firstUpdateAt = new AtomicLong();
  private static final AtomicLong lastUpdateAt = new AtomicLong();
  private static final AtomicLong totalChecksum = new AtomicLong();

  /** SplitMix64, as in the C++ program. */
  static long mix(long value) {
    value += 0x9e3779b97f4a7c15L;
    value = (value ^ (value >>> 30)) * 0xbf58476d1ce4e5b9L;
    value = (value ^ (value >>> 27)) * 0x94d049bb133111ebL;
    return value ^ (value >>> 31);
  }

  public static final class Update extends KeyedProcessFunction<Long, Long, Long> {
    private transient ValueState<byte[]> state;
    private long checksum;

    @Override
    public void open(OpenContext context) {
      state =
          getRuntimeContext()
              .getState(new ValueStateDescriptor<>("value", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO));
    }

    @Override
    public void processElement(Long key, Context context, Collector<Long> out) throws Exception {
      final byte[] stored = state.value();
      final ByteBuffer value =
          ByteBuffer.wrap(stored == null ? new byte[VALUE_BYTES] : stored).order(ByteOrder.LITTLE_ENDIAN);
      if (stored == null) {
        for (int at = 0; at < VALUE_BYTES; at += 8) {
          value.putLong(at, mix(key * VALUE_BYTES + at));
        }
      } else {
        if (firstUpdateAt.get() == 0) {
          firstUpdateAt.set(System.nanoTime());
        }
        checksum += value.getLong(0);
        value.putLong(0, value.getLong(0) + 1);
      }
      state.update(value.array());
    }

    @Override
    public void close() {
      totalChecksum.addAndGet(checksum);
      lastUpdateAt.set(System.nanoTime());
    }
  }

  public static void main(String[] args) throws Exception {
    final long keys = Long.parseLong(args[0]);
    final long updates = Long.parseLong(args[1]);
    final Configuration config = LocalFlink.configuration();
    config.setString("state.backend.type", "rocksdb");
    config.setString("state.backend.rocksdb.localdir", args[2]);
    config.setString("taskmanager.memory.managed.size", "500m");
    config.setString("taskmanager.memory.segment-size", "4kb");
    // What Flink's guide to large state advises for point look-ups, and no compression of bytes that will not shrink.
    config.setString("state.backend.rocksdb.use-bloom-filter", "true");
    config.setString("state.backend.rocksdb.memory.partitioned-index-filters", "true");
    config.setString("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");

    final StreamExecutionEnvironment env =
        StreamExecutionEnvironment.createLocalEnvironment(Integer.parseInt(args[3]), config);
    env.fromSequence(0, keys + updates - 1)
        .setParallelism(1)
        .map(i -> i < keys ? i : (mix(i) >>> 1) % keys)
        .setParallelism(1)
        .keyBy(key -> key)
        .process(new Update())
        .sinkTo(new DiscardingSink<>());
    env.execute("LargeState");
    final double seconds = (lastUpdateAt.get() - firstUpdateAt.get()) / 1e9;
    System.out.println(Math.round(updates / seconds) + " " + Long.toUnsignedString(totalChecksum.get()));
  }
}
