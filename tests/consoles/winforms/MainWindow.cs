using System;
using System.Drawing;
using System.Linq;
using System.Threading.Tasks;
using System.Windows.Forms;

namespace WinFormsConsole;

/// <summary>Three buttons above a row for each pod. press.sh relies on the buttons' places and on the title.</summary>
internal sealed class MainWindow : Form
{
    private readonly Pod[] pods;
    private readonly Mission mission;
    private readonly Label[] rows;
    private readonly Button load = new() { Text = "Load", Bounds = new Rectangle(10, 10, 90, 40) };
    private readonly Button run = new() { Text = "Run", Bounds = new Rectangle(110, 10, 90, 40) };
    private readonly Button stop = new() { Text = "Stop", Bounds = new Rectangle(210, 10, 90, 40) };
    private readonly Timer timer = new() { Interval = 200 };
    private int finishedPresses;

    public MainWindow(Pod[] pods, Mission mission)
    {
        this.pods = pods;
        this.mission = mission;
        rows = [.. pods.Select((_, index) => new Label { Bounds = new Rectangle(10, 60 + (20 * index), 400, 20) })];
        ClientSize = new Size(420, 70 + (20 * pods.Length));
        Controls.AddRange([load, run, stop, .. rows]);

        load.Click += (_, _) => Press(mission.Load);
        run.Click += (_, _) => Press(mission.Run);
        stop.Click += (_, _) => Press(mission.Stop);
        timer.Tick += (_, _) => Array.ForEach(pods, Poll);
        // Polls begin once the window is up, or its start would look like a silence.
        Shown += (_, _) => timer.Start();
        ShowStatus();
    }

    protected override void Dispose(bool disposing)
    {
        if (disposing)
        {
            timer.Dispose();
        }
        base.Dispose(disposing);
    }

    private void Poll(Pod pod)
    {
        ShowStatusAfter(pod.PollGame());
        ShowStatusAfter(pod.PollLauncher());
    }

    private async void ShowStatusAfter(Task poll)
    {
        await poll;
        ShowStatus();
    }

    private async void Press(Func<Task> action)
    {
        Task work = action();
        ShowStatus();
        await work;
        finishedPresses++;
        ShowStatus();
    }

    private void ShowStatus()
    {
        foreach ((Pod pod, Label row) in pods.Zip(rows, (pod, row) => (pod, row)))
        {
            string game = pod.Report?.State.ToString() ?? "no game";
            string launcher = pod.IsLauncherUp ? "launcher up" : "no launcher";
            row.Text = $"{pod.Address}: {game}, {launcher}";
        }
        load.Enabled = mission.CanLoad;
        run.Enabled = mission.CanRun;
        stop.Enabled = mission.CanStop;
        string enabled = string.Concat(new[] { load, run, stop }.Where(button => button.Enabled).Select(button => $" [{button.Text}]"));
        Text = $"Console at {pods[0].Address}: {mission.Phase}{enabled} #{finishedPresses}";
    }
}
