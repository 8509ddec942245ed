package millrace.flink;

/** A fault that the user can mend. The submitter finds its message in Flink's stack trace by this class's name. */
final class Refusal extends RuntimeException {
  private static final long serialVersionUID = 1;

  Refusal(String message) {
    super(message);
  }
}
