using System;
using System.Linq;
using Vpod.V1;

namespace Vpod;

/// <summary>Turns vpodctl's words into the API's messages.</summary>
internal static class Words
{
    /// <summary>A message, a state or else a launcher method, which the server checks.</summary>
    public static EventPattern NamedEvent(string name) =>
        Find<MungaMessage>(name) is { } message ? new() { Message = message }
        : Find<MissionState>(name) is { } state ? new() { State = state }
        : new() { Method = name.Trim() };

    public static EggFieldExpectation EggField(string text, bool absent)
    {
        string[] parts = text.Split(['='], 2);
        // A pilot's section is named by an address, so the last dot divides.
        int dot = parts[0].LastIndexOf('.');
        string section = parts[0].Substring(0, Math.Max(dot, 0));
        return new() { Section = section, Key = parts[0].Substring(dot + 1), Value = parts.ElementAtOrDefault(1), Absent = absent };
    }

    private static T? Find<T>(string name) where T : struct, Enum =>
        Enum.GetValues(typeof(T)).Cast<T?>().Skip(1)
            .FirstOrDefault(it => name.Trim().Replace("-", "").Replace("_", "").Equals(it.ToString(), StringComparison.OrdinalIgnoreCase));
}
