import org.apache.flink.streaming.api.datastream.DataStream;

/** Usage: QUERY EVENTS WARM_UP_EVENTS PARALLELISM CHECKPOINT_DIR CHECKPOINT_INTERVAL */
public final class Nexmark {
  static final class Replayed implements BlockSource.Events<NexmarkEvents.Event> {
    private final NexmarkReplay replay = new NexmarkReplay();

    @Override
    public NexmarkEvents.Event event(long number) {
      return replay.event(number);
    }

    @Override
    public long timeOf(long number) {
      return NexmarkEvents.timeOf(number);
    }

    @Override
    public long watermarkBefore(long number) {
      return timeOf(number) - 1;
    }
  }

  static DataStream<Long> digestsOf(String query, DataStream<NexmarkEvents.Event> source) {
    return switch (query) {
      case "source" -> NexmarkBidQueries.sampleSource(source);
      case "0" -> NexmarkBidQueries.passThrough(source);
      case "1" -> NexmarkBidQueries.convertCurrency(source);
      case "2" -> NexmarkBidQueries.selectAuctions(source);
      case "3" -> NexmarkJoinQueries.localItems(source);
      case "4" -> NexmarkJoinQueries.priceByCategory(source);
      case "5" -> NexmarkBidQueries.hotItems(source);
      case "6" -> NexmarkJoinQueries.priceBySeller(source);
      case "7" -> NexmarkBidQueries.highestBids(source);
      case "8" -> NexmarkJoinQueries.newSellers(source);
      case "11" -> NexmarkBidQueries.userSessions(source);
      case "12" -> NexmarkBidQueries.bidsByTheClock(source);
      default -> throw new IllegalArgumentException("no such query");
    };
  }

  public static void main(String[] args) throws Exception {
    TimedJob.warmUpAndRun(args, NexmarkEvents.Event.class, Replayed::new, source -> digestsOf(args[0], source));
  }
}
