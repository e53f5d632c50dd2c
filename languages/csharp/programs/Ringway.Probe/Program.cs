// Runs the driver's register accessors on a file, for `ringway conform --accesses`. See docs/conformance.md.
using System.ComponentModel;
using Ringway.Ixgbe;
using Ringway.Native;
using Ringway.Platform;

if (args is not [var path])
{
    Console.Error.WriteLine("usage: probe FILE");
    return 2;
}
using var function = new KernelFunction(path);
try
{
    function.Registers = new FileWindow(function.Keep(Posix.Open(path)), 0, 4096);
    function.MapRegisters();
}
catch (Win32Exception error)
{
    Console.Error.WriteLine($"error: cannot map {path}: {error.Message}\n  fix: let `ringway conform --accesses` run this");
    return 1;
}
var registers = new Registers(function, Clock.Real);
var doorbell = new Doorbell(function, 0x14);
while (int.TryParse(Console.ReadLine(), out int count))
{
    Console.WriteLine(Turn(registers, doorbell, count));
}
return 0;

static ulong Turn(Registers registers, Doorbell doorbell, int count)
{
    ulong sum = 0;
    for (int i = 0; i < count; i++)
    {
        sum += registers.Has(0x00, 0x100) ? 1u : 0u;
        registers.Read((Register)0x04);
        sum += registers.Read((Register)0x08);
        sum += registers.Read((Register)0x08);
        registers.Write((Register)0x0C, 1);
        registers.Write((Register)0x0C, 2);
        registers.Set((Register)0x10, 0x100);
        doorbell.Ring(3);
    }
    return sum;
}
