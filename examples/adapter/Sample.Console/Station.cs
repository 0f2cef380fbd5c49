using System;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;
using Sample.Wire;

namespace Sample.Operator;

/// <summary>A console that stays open: it polls its pods, and runs a mission at each press of its one button.</summary>
internal static class Station
{
    /// <summary>A connection to this port of the first pod's address stands for a press.</summary>
    private const int ButtonPort = 1599;
    private const int MissionMilliseconds = 200;
    private const string Success = "the mission is over";

    private static readonly Network Steps = new(TimeSpan.FromSeconds(5));

    public static void Open(IPAddress[] site, bool isFixed)
    {
        var button = new TcpListener(site[0], ButtonPort);
        button.Start();
        PodLink[] pods = [.. site.Select(address => new PodLink(address))];
        foreach (PodLink pod in pods)
        {
            Network.Start(() => pod.Watch(isFixed));
        }
        Console.WriteLine($"watching {pods.Length} pods");
        while (true)
        {
            using TcpClient press = button.AcceptTcpClient();
            string outcome = RunMission(pods);
            Console.WriteLine(outcome);
            Network.AllowHangUp(() => new StreamWriter(press.GetStream()) { AutoFlush = true }.Write(outcome));
        }
    }

    public static void Press(IPAddress[] site)
    {
        using var answer = new StreamReader(new Network(TimeSpan.FromSeconds(30)).Connect(site[0], ButtonPort));
        string outcome = answer.ReadToEnd();
        Console.WriteLine(outcome == Success ? outcome : throw new IOException(outcome));
    }

    private static string RunMission(PodLink[] pods)
    {
        try
        {
            // A pod may have died since its last poll, so each is asked again.
            Step(pods, "idle", null, PodState.WaitingForEgg);
            Game?[] games = [.. pods.Select(pod => pod.LastAnswer?.Game).Distinct()];
            if (games.Length > 1 || games[0] is not { } game)
            {
                return "the pods do not all report the same game";
            }
            Array.ForEach(pods, pod => pod.MustAbort = false);
            byte[] egg = Missions.Egg(game, pods.Select(pod => pod.Address));
            Step(pods, "loaded", munga => munga.SendEgg(egg), PodState.WaitingForLaunch);
            Step(pods, "running", munga => munga.Send(MissionAction.Run), PodState.RunningMission);
            Thread.Sleep(MissionMilliseconds);
            Step(pods, "stopped", munga => munga.Send(MissionAction.Stop), PodState.EndingMission, PodState.WaitingForEgg);
            return Success;
        }
        catch (TimeoutException error)
        {
            Array.ForEach(pods, pod => pod.MustAbort = true);
            SpinWait.SpinUntil(() => !pods.Any(pod => pod.IsInMission), TimeSpan.FromSeconds(3));
            return error.Message;
        }
    }

    /// <summary>Sends the command to all pods at once, and waits until each is in one of these states.</summary>
    private static void Step(PodLink[] pods, string goal, Action<MungaClient>? command, params PodState[] wanted)
    {
        Task.WaitAll([.. pods.Select(pod => Network.Start(() => pod.Poll(command)))]);
        Steps.WaitFor($"all pods to be {goal}", () => pods.All(pod => pod.LastAnswer is { } answer && wanted.Contains(answer.State)));
    }
}
