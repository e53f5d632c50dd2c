package ringway.programs;

/** The 20 bytes for each packet that the paper's Java driver left to its collector. */
final class Garbage {
  /** Takes 16 bytes. Sizes are multiples of 8, so it takes turns with the next. */
  private record Small(int number) {}

  /** Takes 24 bytes. */
  private record Large(long number) {}

  /** Each object stays here for a while, so that the JIT cannot do without it. */
  private static final Object[] RECENT = new Object[64];

  private static int made;

  private Garbage() {}

  static void make(int packets) {
    for (int i = 0; i < packets; i++) {
      int number = made++;
      RECENT[number & (RECENT.length - 1)] =
          (number & 1) == 0 ? new Small(number) : new Large(number);
    }
  }
}
