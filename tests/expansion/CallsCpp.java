import java.util.List;
import org.apache.beam.model.pipeline.v1.ExternalTransforms.SchemaTransformPayload;
import org.apache.beam.sdk.Pipeline;
import org.apache.beam.sdk.coders.RowCoder;
import org.apache.beam.sdk.io.TextIO;
import org.apache.beam.sdk.options.PipelineOptionsFactory;
import org.apache.beam.sdk.schemas.Schema;
import org.apache.beam.sdk.schemas.SchemaTranslation;
import org.apache.beam.sdk.transforms.Create;
import org.apache.beam.sdk.transforms.MapElements;
import org.apache.beam.sdk.transforms.PTransform;
import org.apache.beam.sdk.util.CoderUtils;
import org.apache.beam.sdk.util.construction.External;
import org.apache.beam.sdk.values.PCollection;
import org.apache.beam.sdk.values.Row;
import org.apache.beam.sdk.values.TypeDescriptors;
import org.apache.beam.vendor.grpc.v1p69p0.com.google.protobuf.ByteString;

/** A Java pipeline that uses both transforms of the example log_transforms. Its arguments are Beam's options. */
public final class CallsCpp {
  static <In, Out> PTransform<PCollection<In>, PCollection<Out>> cpp(String address, String name, Row settings)
      throws Exception {
    byte[] row = CoderUtils.encodeToByteArray(RowCoder.of(settings.getSchema()), settings);
    SchemaTransformPayload payload =
        SchemaTransformPayload.newBuilder()
            .setIdentifier(name)
            .setConfigurationSchema(SchemaTranslation.schemaToProto(settings.getSchema(), true))
            .setConfigurationRow(ByteString.copyFrom(row))
            .build();
    return External.of("beam:expansion:payload:schematransform:v1", payload.toByteArray(), address);
  }

  static Row setting(String name, long value) {
    return Row.withSchema(Schema.builder().addInt64Field(name).build()).addValue(value).build();
  }

  static String describe(Row request) {
    return String.format(
        "%s %s %s %s %s %s",
        request.getString("client"),
        request.getValue("time"),
        request.getString("path"),
        request.getMap("query"),
        request.getInt32("status"),
        request.getInt64("bytes"));
  }

  public static void main(String[] arguments) throws Exception {
    String address = System.getProperty("service");
    String output = System.getProperty("output");
    List<String> lines = java.nio.file.Files.readAllLines(java.nio.file.Path.of(System.getProperty("input")));

    Pipeline pipeline = Pipeline.create(PipelineOptionsFactory.fromArgs(arguments).create());
    PCollection<Row> errors =
        pipeline.apply(Create.of(lines)).apply("Parse", cpp(address, "parse_log", setting("least_status", 500)));
    errors
        .apply(MapElements.into(TypeDescriptors.strings()).via(CallsCpp::describe))
        .apply("WriteErrors", TextIO.write().to(output + "/errors"));
    PCollection<String> clients = errors.apply("Busy", cpp(address, "busy_clients", setting("limit", 3)));
    clients.apply("WriteClients", TextIO.write().to(output + "/clients"));
    System.out.println(pipeline.run().waitUntilFinish());
  }
}
