#if NETFRAMEWORK
namespace System.Runtime.CompilerServices;

// Records need this type, and .NET Framework does not have it.
internal static class IsExternalInit;
#endif
