using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Net;
using System.Text;
using System.Threading.Tasks;
using Sample.Wire;

namespace Sample.Operator;

/// <summary>The commands that use the game link, and then exit.</summary>
internal static class Missions
{
    public static void Run(Network network, IPAddress[] addresses)
    {
        byte[] egg = Egg(Game.RedPlanet, addresses);
        Pod[] pods = [.. addresses.Select(address => new Pod(network, address))];
        try
        {
            All(pod => pod.Connect());
            All(pod => pod.Load(egg));
            All(pod => pod.Order(MissionAction.Run, PodState.RunningMission));
            // There is no state for "suspended": a pod stays in SuspendingMission until it is resumed.
            All(pod => pod.Order(MissionAction.Suspend, PodState.SuspendingMission));
            All(pod => pod.Order(MissionAction.Resume, PodState.RunningMission));
            All(pod => pod.Stop());
        }
        finally
        {
            Array.ForEach(pods, pod => pod.Dispose());
        }
        Console.WriteLine($"ran a mission on {pods.Length} pod(s)");

        // No pod takes the next step until every pod has finished this one.
        void All(Action<Pod> step) => Task.WhenAll(pods.Select(pod => Network.Start(() => pod.Attempt(step)))).GetAwaiter().GetResult();
    }

    public static byte[] Egg(Game game, IEnumerable<IPAddress> pilots)
    {
        string adventure = game == Game.BattleTech ? "BattleTech" : "Red Planet";
        string head = $"[mission]\nadventure={adventure}\nmap=canyon\nscenario=race\n[pilots]\n";
        return Encoding.UTF8.GetBytes(head + string.Concat(pilots.Select(address => $"pilot={address}\n")));
    }

    public static void Poll(Network network, IPAddress address, int count)
    {
        using Stream stream = network.Connect(address, Munga.Port);
        var client = new MungaClient(stream);
        var ticks = new long[count];
        // The second pass overwrites the first, which is the warm-up.
        for (int i = 0; i < 2 * count; i++)
        {
            long start = Stopwatch.GetTimestamp();
            client.QueryState();
            ticks[i % count] = Stopwatch.GetTimestamp() - start;
        }
        Array.Sort(ticks);
        double median = (ticks[(count - 1) / 2] + ticks[count / 2]) / 2.0;
        Console.WriteLine(FormattableString.Invariant($"{median * 1e6 / Stopwatch.Frequency:F1}"));
    }

    private sealed class Pod(Network network, IPAddress address) : IDisposable
    {
        private Stream? stream;
        private MungaClient client = null!;
        private PodState? state;

        public void Attempt(Action<Pod> step)
        {
            try
            {
                step(this);
            }
            catch (Exception error)
            {
                throw new IOException($"pod {address} ({state?.ToString() ?? "state unknown"}): {Network.Cause(error)}");
            }
        }

        public void Connect()
        {
            stream = network.Connect(address, Munga.Port);
            client = new MungaClient(stream);
            if (Query() != PodState.WaitingForEgg)
            {
                throw new InvalidOperationException("expected WaitingForEgg");
            }
        }

        public void Load(byte[] egg)
        {
            client.SendEgg(egg);
            WaitFor(PodState.WaitingForLaunch);
            network.WaitFor("the egg to be acknowledged", () => client.IsEggLoaded || (Query() == PodState.WaitingForLaunch && client.IsEggLoaded));
        }

        public void Order(MissionAction action, PodState wanted)
        {
            client.Send(action);
            WaitFor(wanted);
        }

        public void Stop()
        {
            client.Send(MissionAction.Stop);
            Network.AllowHangUp(() => network.WaitFor("the mission to end", () => Query() != PodState.RunningMission));
        }

        public void Dispose() => stream?.Dispose();

        private void WaitFor(PodState wanted) => network.WaitFor(wanted.ToString(), () => Query() == wanted);

        private PodState? Query() => state = client.QueryState().State;
    }
}
