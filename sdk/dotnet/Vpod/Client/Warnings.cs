using System;
using System.Collections.Generic;

namespace Vpod;

/// <summary>What a user should know though nothing has failed, such as what a wipe has left.</summary>
internal static class Warnings
{
    public static void Show(IEnumerable<string> texts)
    {
        foreach (string text in texts)
        {
            Console.Error.WriteLine($"vpod: {text}");
        }
    }
}
