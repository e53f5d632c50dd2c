// usage: safety PORT MISTAKE
// Receives a frame and sends it back, with the mistake that bench/safety names.
using Ringway;

var mistake = args[1];
using var context = Context.Open([args[0]]);
var port = context.Ports[0];
var batch = context.CreateBatch();
while (port.Receive(batch, 1) == 0)
{
    port.CheckLink();
}
var frame = batch[0];

var offset = mistake == "out-of-bounds" ? frame.Length : frame.Length - 1;
frame[offset] = 0xEE;
Console.WriteLine($"byte {frame[offset]}");
if (mistake == "overflow")
{
    Console.WriteLine($"sum {int.MaxValue} {int.MaxValue + frame.Length}");
}
port.Send(batch);
if (mistake == "use-after-send")
{
    frame[0] = 0xEE;
    Console.WriteLine($"stale {frame[0]}");
}
