package ringway.programs;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import ringway.DeviceException;

/** The lanes of {@link Forward} under the protocol of docs/benchmark.md. */
final class Bench {
  /** Enough for the JVM to finish compiling the meter, which allocates as it does so. */
  private static final int METER_WARM_UP = 200_000;

  private static final boolean MAKES_GARBAGE = Boolean.getBoolean("ringway.garbage");

  private static final ThreadMXBean METER = (ThreadMXBean) ManagementFactory.getThreadMXBean();

  private Bench() {}

  static void main(String[] arguments) {
    Options options = Options.forForwarding(arguments);
    options.touch = true;
    Run.main(options, Bench::serve);
  }

  private static void serve(Run run) throws DeviceException {
    Lane[] lanes = run.newLanes();
    long costOfAsking = costOfAsking();
    ByteBuffer message = ByteBuffer.allocate(2 * Long.BYTES).order(LITTLE_ENDIAN);
    while (readRequest(message) && !Signals.hasCome()) {
      long frames = message.getLong(0);
      long before = METER.getCurrentThreadAllocatedBytes();
      long start = System.nanoTime();
      forward(lanes[0], lanes[1], frames, run.options.batch);
      long nanos = System.nanoTime() - start;
      long allocated = METER.getCurrentThreadAllocatedBytes() - before - costOfAsking;
      message.putLong(0, nanos).putLong(Long.BYTES, before < 0 ? -1 : allocated);
      System.out.write(message.array(), 0, message.capacity());
      System.out.flush();
    }
  }

  private static void forward(Lane there, Lane back, long frames, int batch)
      throws DeviceException {
    while (frames > 0 && !Signals.hasCome()) {
      int received = there.poll(batch) + back.poll(batch);
      if (MAKES_GARBAGE) {
        Garbage.make(received);
      }
      frames -= received;
    }
  }

  private static long costOfAsking() {
    long least = Long.MAX_VALUE;
    for (int i = 0; i < METER_WARM_UP; i++) {
      long before = METER.getCurrentThreadAllocatedBytes();
      least = Math.min(least, METER.getCurrentThreadAllocatedBytes() - before);
    }
    return least;
  }

  private static boolean readRequest(ByteBuffer into) {
    try {
      return System.in.readNBytes(into.array(), 0, Long.BYTES) == Long.BYTES;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
