package millrace.flink;

import org.apache.commons.lang3.reflect.FieldUtils;

/** Reaches fields that Beam and Flink keep to themselves. The launcher is built for one version of each. */
final class Fields {
  private Fields() {}

  @SuppressWarnings("unchecked")
  static <T> T get(Object owner, String name) {
    try {
      return (T) FieldUtils.readField(owner, name, true);
    } catch (IllegalAccessException error) {
      throw new IllegalStateException(error);
    }
  }

  static void set(Object owner, String name, Object value) {
    try {
      FieldUtils.writeField(owner, name, value, true);
    } catch (IllegalAccessException error) {
      throw new IllegalStateException(error);
    }
  }
}
