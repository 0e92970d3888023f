// A stand-in for StaticFDBSync on real googletest, as a gfx942 with 304 CUs would run it.
// It rejects every entry of the solver "Stale", from 16 threads.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

using Gpu = std::pair<std::string, size_t>;
constexpr size_t kThreads = 16;

struct CPU_DBSync_NONE : testing::TestWithParam<Gpu> {};

static void CheckShare(const std::vector<std::string>& lines, size_t first)
{
    for(size_t index = first, counter = 0; index < lines.size(); index += kThreads, ++counter)
    {
        const std::string key = lines[index].substr(0, lines[index].find('='));
        const bool valid      = lines[index].find("Stale:") == std::string::npos;
        std::cout << "Lines of find db completed:" << index << std::endl;
        if(index % 2)
            EXPECT_TRUE(valid) << '[' << counter << "] Solver is not applicable fdb-key:" << key << " Solver: Stale";
        else
            EXPECT_TRUE(valid) << '[' << counter << "] Invalid perf config found fdb-key:" << key
                               << ", Solver: Stale:Kernel<64, 32, Stage: v2>+2 pdb-select-query: ";
    }
}

TEST_P(CPU_DBSync_NONE, StaticFDBSync)
{
    if(GetParam() != Gpu{"gfx942", 304} || std::getenv("STAND_IN_SKIPS"))
        GTEST_SKIP();
    const std::filesystem::path folder = std::getenv("MIOPEN_SYSTEM_DB_PATH");
    const auto find_db                 = folder / "gfx942130.HIP.fdb.txt";
    std::cout << "Handle CU count: 304 Parameter Value: 304\n"
              << "FDB: " << find_db << ", PDB: " << folder / "gfx942130.db.txt" << std::endl;

    std::vector<std::string> lines;
    std::ifstream stream(find_db);
    for(std::string line; std::getline(stream, line);)
        lines.push_back(line);
    std::vector<std::thread> threads;
    for(size_t first = 0; first < kThreads; ++first)
        threads.emplace_back(CheckShare, std::cref(lines), first);
    for(auto& thread : threads)
        thread.join();
}

static std::string NameOf(const testing::TestParamInfo<Gpu>& info)
{
    if(!std::getenv("STAND_IN_NAMES"))
        return std::to_string(info.index);
    return info.param.first + "_" + std::to_string(info.param.second);
}

INSTANTIATE_TEST_SUITE_P(Smoke,
                         CPU_DBSync_NONE,
                         testing::Values(Gpu{"gfx90a", 104}, Gpu{"gfx942", 228}, Gpu{"gfx942", 304}, Gpu{"gfx1100", 0}),
                         NameOf);
