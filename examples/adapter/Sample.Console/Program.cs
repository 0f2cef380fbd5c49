using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Net;
using Sample.Wire;

namespace Sample.Operator;

internal static class Program
{
    private const string Usage = "usage: open SITE [--fixed] | press SITE | mission ADDRESS... | provision ADDRESS PASSPHRASE KEYFILE [--beacon-port N]"
        + " | install ADDRESS KEYFILE ZIP | manage ADDRESS KEYFILE | poll ADDRESS COUNT; each takes [--timeout SECONDS]";

    private static int Main(string[] args)
    {
        try
        {
            Run([.. args]);
            return 0;
        }
        catch (Exception error)
        {
            Console.Error.WriteLine(Network.Cause(error).Replace('\r', ' ').Replace('\n', ' '));
            return 1;
        }
    }

    private static void Run(List<string> words)
    {
        string timeout = TakeOption(words, "--timeout") ?? "10";
        if (!double.TryParse(timeout, NumberStyles.Float, CultureInfo.InvariantCulture, out double seconds) || seconds is not (>= 0.001 and <= 86400))
        {
            throw new ArgumentException($"--timeout must be from 0.001 to 86400, not {timeout}");
        }
        var network = new Network(TimeSpan.FromSeconds(seconds));
        int beaconPort = TakeOption(words, "--beacon-port") is { } port ? Number(port, IPEndPoint.MaxPort) : SecureConfig.BeaconPort;
        bool isFixed = words.Remove("--fixed");
        switch (words.FirstOrDefault(), words.Count - 1)
        {
            case ("open", 1): Station.Open(ReadSite(words[1]), isFixed); break;
            case ("press", 1): Station.Press(ReadSite(words[1])); break;
            case ("mission", > 0): Missions.Run(network, [.. words.Skip(1).Select(Address)]); break;
            case ("poll", 2): Missions.Poll(network, Address(words[1]), Number(words[2], 10_000_000)); break;
            case ("provision", 3): Site.Provision(network, Address(words[1]), words[2], words[3], beaconPort); break;
            case ("install", 3): Site.Install(network, Address(words[1]), words[2], words[3]); break;
            case ("manage", 2): Site.Manage(network, Address(words[1]), words[2]); break;
            default: throw new ArgumentException(Usage);
        }
    }

    /// <summary>A site file has each pod's address on a line of its own.</summary>
    private static IPAddress[] ReadSite(string file)
    {
        IPAddress[] addresses = [.. File.ReadLines(file).Select(line => line.Trim()).Where(line => line.Length > 0).Select(Address)];
        return addresses.Length > 0 ? addresses : throw new ArgumentException($"{file} names no pod");
    }

    private static string? TakeOption(List<string> words, string name)
    {
        int at = words.IndexOf(name);
        if (at < 0)
        {
            return null;
        }
        string value = words.ElementAtOrDefault(at + 1) ?? throw new ArgumentException($"{name} needs a value");
        words.RemoveRange(at, 2);
        return value;
    }

    private static int Number(string text, int most) =>
        int.TryParse(text, out int number) && number >= 1 && number <= most ? number : throw new ArgumentException($"{text} is not a number from 1 to {most}");

    // TryParse alone would take a stray "5" for 0.0.0.5.
    private static IPAddress Address(string text) =>
        text.Split('.').Length == 4 && IPAddress.TryParse(text, out IPAddress? address) ? address : throw new ArgumentException($"{text} is not an IPv4 address");
}
