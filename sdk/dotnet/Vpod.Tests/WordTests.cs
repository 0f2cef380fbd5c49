using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Vpod.V1;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

/// <summary>The package has every call, fault and rule, and in vpodctl's words.</summary>
internal static class WordTests
{
    public static async Task EveryCallOfTheContractReachesTheServer()
    {
        using VpodClient vpod = await VpodClient.StartAsync();
        string contract = string.Concat(Directory.GetFiles(Path.Combine(Root, "proto/vpod/v1")).Select(File.ReadAllText));
        foreach (string name in Find(@"rpc (\w+)", contract))
        {
            MethodInfo call = typeof(VpodApi).GetMethod(name + "Async")!;
            try
            {
                await (Task)call.Invoke(vpod.Api, [Activator.CreateInstance(call.GetParameters()[0].ParameterType), null])!;
            }
            catch (VpodException error)
            {
                Assert(error.Reason.Length > 0, $"{name}: {error.Message}");
            }
        }
    }

    public static async Task EveryFaultAndFlagIsThere()
    {
        using VpodClient vpod = await VpodClient.StartAsync();
        string help = await vpod.VpodctlAsync("fault", "add", "--help");
        foreach (string kind in Find(@"(?m)^  ([a-z][a-z-]+)  ", help).Where(it => it != "help"))
        {
            MethodInfo fault = typeof(Faults).GetMethods().Single(it => Plain(it.Name) == Plain(kind));
            await HasFlags(vpod, ["fault", "add", kind], fault, typeof(PodSet).GetMethod("AddFaultAsync")!);
        }
        foreach (string command in (string[])["Wait", "Verify", "Set"])
        {
            await HasFlags(vpod, [Plain(command)], typeof(PodSet).GetMethod(command + "Async")!);
        }
        await vpod.VpodctlAsync("fault", "add", "--pod=1", "latency", "--delay=250ms", "--link=launcher", "--on=state-query", "--after=2s", "--skip=1", "--times=2");
        await vpod.VpodctlAsync("set", "--pod=1", "--game=bt", "--watchdog=off", "--loading-time=250ms", "--host-id=2");
        await vpod.Pod(2).AddFaultAsync(Faults.Latency(TimeSpan.FromMilliseconds(250)), link: Link.Launcher, on: "state-query", after: TimeSpan.FromSeconds(2), skip: 1, times: 2);
        await vpod.Pod(2).SetAsync(game: Game.BattleTech, watchdog: false, loadingTime: TimeSpan.FromMilliseconds(250), assumedPeers: ["10.0.0.1"]);
        await vpod.Pod(2).SetAsync(assumedPeers: []);
        (Pod theirs, Pod ours) = (await vpod.Pod(1).StatusAsync(), await vpod.Pod(2).StatusAsync());
        Equal(theirs.Faults[0].Description, ours.Faults[0].Description);
        Equal(theirs.Settings!.ToString(), ours.Settings!.ToString());
    }

    public static async Task EveryRuleIsJudged()
    {
        using VpodClient vpod = await VpodClient.StartAsync();
        string help = await vpod.VpodctlAsync("verify", "--help");
        string[] names = Find(@"(?s)--rule <RULE>.*?values:(.*?)\]", help)[0].Split(',');
        await vpod.VpodctlAsync("console", "mission", "--all", "--drive-clock");
        await vpod.Pods().VerifyAsync([.. names.Select(it => Enum.GetValues(typeof(Rule)).Cast<Rule>().Single(rule => Plain(rule.ToString()) == Plain(it)))]);
        Has((await Refusal(() => vpod.Pods().VerifyAsync(checkedWithin: new TimeSpan(10)))).Message, "checked-within is broken");
    }

    private static async Task HasFlags(VpodClient vpod, string[] command, params MethodInfo[] methods)
    {
        string help = Regex.Replace(await vpod.VpodctlAsync([.. command, "--help"]), @"(?s)\n(Global options|Pods):.*?(?=\n\n)", "");
        string[] known = [.. methods.SelectMany(it => it.GetParameters()).Select(it => Plain(it.Name!))];
        foreach (string flag in Find(@"(?m)^ {6}--([a-z-]+)", help))
        {
            string name = flag switch { "in" => "state", "for" => "duration", "while" => "whilestate", "not" => "negate", _ => Plain(flag) };
            Assert(known.Contains(name) || known.Contains(name + "s"), $"{methods[0].Name} lacks --{flag}");
        }
    }

    private static string Plain(string word) => word.Trim().Replace("-", "").ToLowerInvariant();

    private static string[] Find(string pattern, string text)
    {
        string[] found = [.. Regex.Matches(text, pattern).Cast<Match>().Select(it => it.Groups[1].Value)];
        Assert(found.Length > 0, $"{pattern} is not in: {text}");
        return found;
    }
}
