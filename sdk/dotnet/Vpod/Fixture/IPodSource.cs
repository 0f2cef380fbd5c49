using System;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>Where a fixture gets the pods for one test after another.</summary>
internal interface IPodSource : IDisposable
{
    /// <summary>Returns a client of fresh pods. Disposing of it ends no server.</summary>
    Task<VpodClient> BeginTestAsync();

    /// <summary>It may be called again, and also after a start that has failed.</summary>
    Task EndTestAsync();
}
