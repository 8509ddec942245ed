import java.util.HashMap;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.transformations.PhysicalTransformation;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/**
 * Word count on Flink's DataStream API. Prints the job's own seconds, which leave out the start of the JVM and cluster.
 *
 * <p>Usage: [-Dcombines=true] WordCount INPUT_FOLDER OUTPUT_FOLDER PARALLELISM [REST_PORT_OF_A_CLUSTER THIS_JAR]
 */
public final class WordCount {
  public static final class Tokenizer implements FlatMapFunction<String, Tuple2<String, Long>> {
    private final Tuple2<String, Long> pair = Tuple2.of("", 1L);

    @Override
    public void flatMap(String line, Collector<Tuple2<String, Long>> out) {
      for (int at = 0; at < line.length(); ) {
        final int start = at;
        for (int letter; at < line.length() && Character.isLetter(letter = line.codePointAt(at)); ) {
          at += Character.charCount(letter);
        }
        if (at == start) {
          at++;
        } else {
          pair.f0 = line.substring(start, at);
          out.collect(pair);
        }
      }
    }
  }

  /** Adds up each word's counts before the shuffle, as Beam's runners and Flink's SQL do. */
  public static final class Combiner extends AbstractStreamOperator<Tuple2<String, Long>>
      implements OneInputStreamOperator<Tuple2<String, Long>, Tuple2<String, Long>>, BoundedOneInput {
    private final HashMap<String, long[]> counts = new HashMap<>();

    @Override
    public void processElement(StreamRecord<Tuple2<String, Long>> record) {
      counts.computeIfAbsent(record.getValue().f0, word -> new long[1])[0] += record.getValue().f1;
    }

    @Override
    public void endInput() {
      counts.forEach((word, count) -> output.collect(new StreamRecord<>(Tuple2.of(word, count[0]))));
    }
  }

  private static DataStream<Tuple2<String, Long>> combined(DataStream<Tuple2<String, Long>> pairs) {
    final SingleOutputStreamOperator<Tuple2<String, Long>> sums = pairs.transform("Combine", pairs.getType(), new Combiner());
    ((PhysicalTransformation<?>) sums.getTransformation()).setChainingStrategy(ChainingStrategy.ALWAYS);
    return sums;
  }

  public static void main(String[] args) throws Exception {
    final Configuration config = LocalFlink.configuration();
    config.setString("taskmanager.memory.managed.size", "2g");
    config.setString("taskmanager.memory.network.min", "512m");
    config.setString("taskmanager.memory.network.max", "512m");
    // Hash tables on the heap, in place of a sort of every word.
    config.setString("execution.sorted-inputs.enabled", "false");
    config.setString("execution.batch-state-backend.enabled", "false");

    final StreamExecutionEnvironment env =
        args.length > 3
            ? StreamExecutionEnvironment.createRemoteEnvironment("127.0.0.1", Integer.parseInt(args[3]), config, args[4])
            : StreamExecutionEnvironment.createLocalEnvironment(config);
    env.setParallelism(Integer.parseInt(args[2]));
    env.setRuntimeMode(RuntimeExecutionMode.BATCH);
    final DataStream<Tuple2<String, Long>> words =
        env.fromSource(
                FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(args[0])).build(),
                WatermarkStrategy.noWatermarks(),
                "Read")
            .setParallelism(env.getParallelism())
            .flatMap(new Tokenizer());
    (Boolean.getBoolean("combines") ? combined(words) : words)
        .keyBy(pair -> pair.f0)
        .reduce((a, b) -> Tuple2.of(a.f0, a.f1 + b.f1))
        .map(pair -> pair.f0 + ": " + pair.f1)
        .sinkTo(FileSink.forRowFormat(new Path(args[1]), new SimpleStringEncoder<String>()).build());
    System.out.println(env.execute("WordCount").getNetRuntime() / 1000.0);
  }
}
