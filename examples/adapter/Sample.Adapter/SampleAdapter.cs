using System;
using System.IO;
using System.Threading;
using Sample.Wire;
using Vpod;

namespace Sample.Adapter;

/// <summary>Lets a console that speaks Sample.Wire talk to vPOD.</summary>
internal sealed class SampleAdapter : Vpod.Adapter
{
    private static void Main() => new SampleAdapter().Run();

    protected override void ServeMunga(Stream console, MungaPod pod)
    {
        Munga.Write(console, new Greeting($"vPOD {pod.Number}"));
        using var egg = new MemoryStream();
        while (Munga.Read(console) is { } message)
        {
            switch (message)
            {
                case StateQuery query:
                    if (pod.Query() is { } report)
                    {
                        Munga.Write(console, new StateResponse(query.Request, report.HostId, ByName<Game>(report.Game), ByName<PodState>(report.State)));
                    }
                    break;
                case EggChunk chunk:
                    egg.SetLength(chunk.Offset);
                    egg.Write(chunk.Data, 0, chunk.Data.Length);
                    Munga.Write(console, new ChunkAck(chunk.Request));
                    if (egg.Length == chunk.TotalLength)
                    {
                        pod.LoadEgg(egg.ToArray(), () => Munga.Write(console, new EggLoaded(chunk.Request)));
                    }
                    break;
                case MissionCommand { Action: MissionAction.Run }: pod.Run(); break;
                case MissionCommand { Action: MissionAction.Stop }: pod.Stop(); break;
                case MissionCommand { Action: MissionAction.Suspend }: pod.Suspend(); break;
                case MissionCommand { Action: MissionAction.Resume }: pod.Resume(); break;
                case MissionCommand { Action: MissionAction.Abort }: pod.Abort(); break;
                default: pod.Unexpected($"no console sends {message}"); break;
            }
        }
    }

    protected override void ServeLauncher(Stream console, LauncherPod pod) =>
        LauncherDispatcher.Serve(console, pod.SessionKey, new LauncherService(pod));

    protected override ProvisioningResult Provision(ProvisioningPod pod, CancellationToken cancel)
    {
        var beacon = new Beacon(pod.MacAddress, pod.RequestId);
        (PodConfig config, byte[] key) = PodSetup.WaitForConsole(pod.Address, beacon, pod.Passphrase, cancel);
        var network = new Vpod.V1.Network
        {
            Name = config.Name,
            Address = config.Address.ToString(),
            Mask = config.Mask.ToString(),
            Gateway = config.Gateway.ToString(),
            Dns = config.Dns.ToString(),
        };
        return new ProvisioningResult(network, key);
    }

    private static T ByName<T>(Enum value) => (T)Enum.Parse(typeof(T), value.ToString());
}
