// Receives a frame and sends it back, with the mistake that bench/safety names. To try one that
// stands in comments, it removes their marks.
import Ringway

func reflect(on name: PortName, mistake: String) throws {
  let context = try Context(ports: [name])
  let port = context.ports[0]
  var batch = try Batch(in: context, capacity: 1)
  while try port.receive(into: &batch) == 0 { try port.check() }

  // use-after-send: var kept: Frame?
  try batch.forEachFrame { (frame: borrowing Frame) in
    let offset = mistake == "out-of-bounds" ? frame.count : frame.count - 1
    try frame.store(UInt8(0xEE), at: offset)
    print("byte", try frame.load(UInt8.self, at: offset))
    if mistake == "overflow" { print("sum", Int.max, Int.max + frame.count) }
    // use-after-send: kept = .some(frame)
  }
  try port.send(&batch)
  // use-after-send: try kept?.store(UInt8(0xEE), at: 0)
  // use-after-send: print("stale", try kept?.load(UInt8.self, at: 0) ?? 0)
  try context.close()
}

try reflect(on: PortName(CommandLine.arguments[1]), mistake: CommandLine.arguments[2])
