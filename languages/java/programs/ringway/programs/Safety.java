package ringway.programs;

import ringway.Batch;
import ringway.DeviceException;
import ringway.Port;
import ringway.Ringway;

/** Receives a frame and sends it back, with the mistake that bench/safety names. */
final class Safety {
  private Safety() {}

  public static void main(String[] arguments) throws DeviceException {
    String mistake = arguments[1];
    try (Ringway ringway = Ringway.open(arguments[0])) {
      Port port = ringway.ports().getFirst();
      Batch batch = ringway.newBatch(1);
      while (port.receive(batch) == 0) {
        port.check();
      }
      long frame = batch.first();
      int length = batch.length(frame);

      int offset = mistake.equals("out-of-bounds") ? length : length - 1;
      batch.putByte(frame, offset, (byte) 0xEE);
      System.out.println("byte " + Byte.toUnsignedInt(batch.getByte(frame, offset)));
      if (mistake.equals("overflow")) {
        System.out.println("sum " + Integer.MAX_VALUE + " " + (Integer.MAX_VALUE + length));
      }
      port.send(batch);
      if (mistake.equals("use-after-send")) {
        batch.putByte(frame, 0, (byte) 0xEE);
        System.out.println("stale " + Byte.toUnsignedInt(batch.getByte(frame, 0)));
      }
    }
  }
}
