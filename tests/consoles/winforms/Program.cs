using System;
using System.Linq;
using System.Net;
using System.Windows.Forms;

namespace WinFormsConsole;

internal enum Bug { None, NeverReconnectsLauncher, EarlyRun }

internal static class Program
{
    // The session key that keys.toml gives the pods.
    private static readonly byte[] Key = [.. Enumerable.Repeat((byte)7, 32)];

    [STAThread]
    private static int Main(string[] args)
    {
        Bug? bug = string.Join(" ", args) switch
        {
            "" => Bug.None,
            "--bug never-reconnects-launcher" => Bug.NeverReconnectsLauncher,
            "--bug early-run" => Bug.EarlyRun,
            _ => null,
        };
        string? addresses = Environment.GetEnvironmentVariable("VPOD_LEASED_ADDRESSES");
        if (bug == null || string.IsNullOrEmpty(addresses))
        {
            Console.Error.WriteLine("usage: [--bug never-reconnects-launcher|early-run], with the pods in VPOD_LEASED_ADDRESSES");
            return 2;
        }

        // An error must end the console, since nobody would see its dialog.
        Application.SetUnhandledExceptionMode(UnhandledExceptionMode.ThrowException);
        Pod[] pods = [.. addresses.Split(',').Select(address => new Pod(IPAddress.Parse(address), Key, bug.Value))];
        using var window = new MainWindow(pods, new Mission(pods, bug.Value));
        Application.Run(window);
        return 0;
    }
}
