namespace Vpod;

/// <summary>The server that a client or a fixture starts.</summary>
public class StartOptions
{
    /// <summary>How many pods. By default as many as the config file has, or else eight.</summary>
    public int? Pods { get; set; }

    /// <summary>How many times faster than real time their clocks run.</summary>
    public double? Speed { get; set; }

    /// <summary>The same seed gives the same faults. By default VPOD_SEED, or else a random one.</summary>
    public uint? Seed { get; set; }

    /// <summary>The server's config file, as for a dialect or an adapter.</summary>
    public string? Config { get; set; }

    /// <summary>
    /// The address of pod 1, as in the console's site file; the others count up from it. Tests take turns on these
    /// addresses, also across processes. By default the pods get free addresses.
    /// </summary>
    public string? Bind { get; set; }

    /// <summary>The 32 bytes of a session key, with which the pods start provisioned.</summary>
    public byte[]? Key { get; set; }
}
